import Verixrl.Checker.Intervals
import Verixrl.Shifts

/-! τ, and the two bounds of Theorem 15. Their constants are proposed by plain code, and then
tested against the theorem's assumptions. -/

namespace Verixrl.Checker

variable {n : Nat}

structure Constants where
  /-- One more than the fewest steps to the terminal set, or 0 where there is no way. -/
  distance : Array Nat
  τ : Nat
  floor : Rat
  c : Rat
  top : Rat
  /-- The reward for arriving at a goal, as a value of that goal. -/
  arrival : Rat

def Constants.shift (K : Constants) (M : Model n) (C : Corridor (Fin n)) (s : Fin n) : Rat :=
  if C.terminal s && M.goal s then K.arrival else 0

def Constants.of (M : Model n) (C : Corridor (Fin n)) (benchmark : Bounds n) : Constants :=
  let states := List.finRange n
  let distance := search M.choices C.interior C.terminal false
  let paid := (states.filter C.interior).flatMap fun s => (M.choices s).map fun a =>
    (a.reward, a.next.expect fun t => if C.terminal t && M.goal t then 1 else 0)
  let ordinary := ((paid.filter (·.2 == 0)).map (·.1)).max?.getD ((paid.map (·.1)).min?.getD 0)
  let arrival := (paid.filter (·.2 != 0)).foldl (fun r x => max r ((x.1 - ordinary) / x.2)) 0 / M.γ
  let floor := M.floor
  { distance, arrival, floor
    τ := ((M.start.support.map (distance[·.1]!)).filter (0 < ·)).min?.getD 1 - 1
    c := max (ordinary / (1 - M.γ)) floor
    top := ((states.filter C.terminal).map fun s =>
      benchmark.upper s + if M.goal s then arrival else 0).max?.getD 0 }

def Model.Distances (M : Model n) (C : Corridor (Fin n)) (d : Array Nat) : Prop :=
  ∀ s, (C.terminal s ↔ d[s.1]! = 1) ∧
    (C.interior s → ∀ a ∈ M.choices s, ∀ t ∈ a.next.support,
      0 < d[t.1]! → 0 < d[s.1]! ∧ d[s.1]! ≤ d[t.1]! + 1) ∧
    (1 < d[s.1]! → C.interior s ∧ ∃ a ∈ M.choices s, ∃ t ∈ a.next.support, d[s.1]! = d[t.1]! + 1)
deriving Decidable

def Constants.Shortest (K : Constants) (M : Model n) (C : Corridor (Fin n)) : Prop :=
  M.Distances C K.distance ∧
  (∀ s ∈ M.start.support, 0 < K.distance[s.1]! → K.τ < K.distance[s.1]!) ∧
  ((∃ s ∈ M.start.support, K.distance[s.1]! = K.τ + 1) ∨
    K.τ = 0 ∧ ∀ s ∈ M.start.support, K.distance[s.1]! = 0)
deriving Decidable

/-- The assumptions of Theorem 15. Where they fail, the bounds are 0. -/
def Constants.Apply (K : Constants) (M : Model n) (C : Corridor (Fin n)) (inside : Policy n)
    (benchmark : Bounds n) : Prop :=
  0 < K.τ ∧ 0 < M.γ ∧ K.floor ≤ K.c ∧ K.c < K.top ∧
  (∀ t, C.interior t →
    (inside t).reward - M.γ * (inside t).next.expect (K.shift M C) ≤ (1 - M.γ) * K.c) ∧
  ∀ t, C.terminal t → benchmark.upper t + K.shift M C t ≤ K.top
deriving Decidable

def Constants.bound (K : Constants) (γ localValue base : Rat) : Rat :=
  max 0 ((localValue - K.c) / (γ ^ K.τ * (K.top - base)))

variable {M : Model n} {C : Corridor (Fin n)} {K : Constants} {d : Array Nat} {inside : Policy n}

theorem Model.Distances.le_walk (test : M.Distances C d) {k : Nat} {s : Fin n}
    (walk : M.Walk C k s) : 0 < d[s.1]! ∧ d[s.1]! ≤ k + 1 := by
  induction walk with
  | arrived terminal => have := (test _).1.1 terminal; omega
  | step inside mem next _ ih => have := (test _).2.1 inside _ mem _ next; omega

theorem Model.Distances.walk (test : M.Distances C d) :
    ∀ (k : Nat) (s : Fin n), d[s.1]! = k + 1 → M.Walk C k s
  | 0, s, h => .arrived ((test s).1.2 h)
  | k + 1, s, h =>
    have ⟨inside, _, mem, t, next, _⟩ := (test s).2.2 (by omega)
    .step inside mem next (test.walk k t (by omega))

theorem Constants.Shortest.isTau (test : K.Shortest M C) : M.IsTau C K.τ := by
  obtain ⟨distances, least, attained⟩ := test
  refine ⟨fun s h k walk => ?_, attained.imp (fun ⟨s, h, same⟩ => ⟨s, h, distances.walk _ s same⟩)
    (.imp_right fun none s h k walk => ?_)⟩
  · have := distances.le_walk walk; have := least s h; omega
  · have := distances.le_walk walk; have := none s h; omega

theorem Model.IsTau.holds {τ : Nat} (h : M.IsTau C τ) : Interval.Holds ⟨.tau C, τ, τ⟩ M := by
  refine ⟨⟨_, τ, h, rfl⟩, fun _ ⟨other, h', same⟩ => ⟨_, same, ?_⟩⟩
  have : other = τ := by
    obtain ⟨least, ⟨s, hs, walk⟩ | ⟨_, none⟩⟩ := h <;>
      obtain ⟨least', ⟨t, ht, walk'⟩ | ⟨_, none'⟩⟩ := h'
    · exact Nat.le_antisymm (least' s hs _ walk) (least t ht _ walk')
    · exact absurd walk (none' s hs _)
    · exact absurd walk' (none t ht _)
    · omega
  simp [this]

theorem Model.walk_of_path (policy : M.mdp.IsPolicy inside) {k : Nat} {s : Fin n}
    (path : SuccessPath (M.mdp.chain inside) C.interior C.terminal k s) : M.Walk C k s := by
  induction path with
  | arrived _ terminal => exact .arrived terminal
  | step live next _ ih => exact .step live (policy _) next ih

theorem Constants.Apply.sound {benchmark : Bounds n} {V Vlocal p : Fin n → Rat} {low base : Rat}
    (test : K.Apply M C inside benchmark) (tau : M.IsTau C K.τ) (policy : M.mdp.IsPolicy inside)
    (starts : ∀ s ∈ M.start.support, C.interior s) (hold : benchmark.Hold V)
    (localValue : (M.mdp.localProblem C V K.floor).IsValue inside Vlocal)
    (success : M.mdp.IsSuccessProbability C inside p) (lower : low ≤ M.start.expect Vlocal)
    (either : base = K.floor ∨ base = K.c) : K.bound M.γ low base ≤ M.start.expect p := by
  obtain ⟨_, γ_pos, outside, above, interior, terminal⟩ := test
  have printed := MDP.theorem15_as_printed (shift := K.shift M C) (base := base) (top := K.top)
    localValue success (fun t h => by simp [shift, h]) interior outside
    (fun t h => by have := terminal t h; have := (hold t).2; clear interior terminal hold; grind)
    (fun s h => ⟨starts s h, fun k path => tau.1 s h k (M.walk_of_path policy path)⟩)
    γ_pos (by clear interior terminal; grind) (by clear interior terminal; grind)
  have pos : 0 < M.γ ^ K.τ * (K.top - base) :=
    Rat.mul_pos (Rat.pow_pos γ_pos) (by clear interior terminal; grind)
  have nonneg : 0 ≤ M.start.expect p := M.start.le_expect fun s _ => success.nonneg s
  have less : (low - K.c) / (M.γ ^ K.τ * (K.top - base)) ≤ M.start.expect p :=
    Rat.le_trans (Rat.mul_le_mul_of_nonneg_right (by clear interior terminal printed; grind)
      (Rat.le_of_lt (Rat.inv_pos.2 pos))) printed
  rw [bound, Rat.max_def]
  split <;> assumption

end Verixrl.Checker
