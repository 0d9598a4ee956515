import Verixrl.Augmented
import Verixrl.Rewards
import Verixrl.Theorem15

/-! What a certificate's claims mean. Nothing here is about how they are checked, so this file and
the statement of `check_sound` are all that a reader has to agree with. -/

namespace Verixrl.Checker

variable {n : Nat}

structure Choice (n : Nat) where
  reward : Rat
  next : Dist (Fin n)

/-- A randomised agent takes, in each state, the one choice that is its mixture. -/
abbrev Policy (n : Nat) := Fin n → Choice n

abbrev States (n : Nat) := Fin n → Bool

structure Model (n : Nat) where
  choices : Fin n → List (Choice n)
  nonempty : ∀ s, choices s ≠ []
  γ : Rat
  γ_nonneg : 0 ≤ γ
  γ_lt_one : γ < 1
  start : Dist (Fin n)
  goal : States n

/-- A rational number, or the reward of a run that may miss its target. -/
inductive Amount
  | finite (value : Rat)
  | infinite

def Amount.le : Amount → Amount → Bool
  | finite x, finite y => x ≤ y
  | infinite, finite _ => false
  | _, infinite => true

inductive Objective (n : Nat)
  /-- The probability that the first state outside `live` is in `goal`. -/
  | chance (live goal : States n)
  | rewardUntil (target : States n)
  | discounted

/-- An `agent` is the benchmark of an option. With none, the optimal value is. -/
inductive Quantity (n : Nat)
  | constant (value : Rat)
  | benchmark (agent : Option (Policy n))
  | baseline
  | localValue (agent : Option (Policy n)) (C : Corridor (Fin n)) (inside : Policy n)
  | optimalLocalValue (agent : Option (Policy n)) (C : Corridor (Fin n))
  | alternativeValue (agent : Option (Policy n)) (C : Corridor (Fin n)) (inside : Policy n)
  | reachesGoal (C : Corridor (Fin n)) (inside after : Policy n)
  | success (C : Corridor (Fin n)) (inside : Policy n)
  | tau (C : Corridor (Fin n))
  | share (part whole base : Quantity n)
  | best (agent : Option (Policy n)) (objective : Objective n) (maximize : Bool)
      (start : Dist (Fin n))

namespace Model

variable (M : Model n)

def mdp : MDP (Fin n) (Choice n) where
  actions := M.choices
  actions_nonempty := M.nonempty
  next _ a := a.next
  reward _ a := a.reward
  γ := M.γ
  γ_nonneg := M.γ_nonneg
  γ_lt_one := M.γ_lt_one

/-- The model in which the agent, if there is one, has made every choice. -/
def under : Option (Policy n) → Model n
  | none => M
  | some π => { M with choices := fun s => [π s], nonempty := by simp }

/-- What leaving a corridor pays: 0, or the value of the most negative reward for ever. -/
def floor : Rat :=
  (List.finRange n).foldl (fun low s => (M.choices s).foldl (min · ·.reward) low) 0 / (1 - M.γ)

def IsBenchmark : Option (Policy n) → (Fin n → Rat) → Prop
  | none, V => M.mdp.IsOptimalValue V
  | some π, V => M.mdp.IsValue π V

/-- `x` is the value of a policy that keeps, from the start, to a set with no goal. -/
def IsWandering (x : Rat) : Prop :=
  ∃ (π : Policy n) (V : Fin n → Rat) (safe : Fin n → Prop),
    M.mdp.IsPolicy π ∧ M.mdp.IsValue π V ∧ x = M.start.expect V ∧ (∀ s ∈ M.start.support, safe s) ∧
      ∀ s, safe s → M.goal s = false ∧ ∀ t ∈ (π s).next.support, safe t

/-- Some choices may lead to the terminal set in so many steps, without leaving. -/
inductive Walk (C : Corridor (Fin n)) : Nat → Fin n → Prop
  | arrived {s} : C.terminal s → Walk C 0 s
  | step {k s a t} : C.interior s → a ∈ M.choices s → t ∈ a.next.support → Walk C k t →
      Walk C (k + 1) s

/-- The fewest steps from a start to the terminal set, or 0 if there is no way. -/
def IsTau (C : Corridor (Fin n)) (τ : Nat) : Prop :=
  (∀ s ∈ M.start.support, ∀ k, M.Walk C k s → τ ≤ k) ∧
    ((∃ s ∈ M.start.support, M.Walk C τ s) ∨ τ = 0 ∧ ∀ s ∈ M.start.support, ∀ k, ¬ M.Walk C k s)

/-- What one policy achieves. -/
inductive Achieves (π : Policy n) (start : Dist (Fin n)) : Objective n → Amount → Prop
  | chance {live goal p} : IsReachProbability (M.mdp.chain π) live goal p →
      Achieves π start (.chance live goal) (.finite (start.expect p))
  | rewardUntil {target p V} : IsRewardUntil (M.mdp.chain π) (π · |>.reward) target p V →
      Achieves π start (.rewardUntil target)
        (if ∀ s ∈ start.support, p s = 1 then .finite (start.expect V) else .infinite)
  | discounted {V} : M.mdp.IsValue π V → Achieves π start .discounted (.finite (start.expect V))

/-- `x` is the value of the quantity. -/
def Has : Quantity n → Amount → Prop
  | .constant value, x => x = .finite value
  | .benchmark agent, x => ∃ V, M.IsBenchmark agent V ∧ x = .finite (M.start.expect V)
  | .baseline, x => ∃ best, M.IsWandering best ∧ (∀ y, M.IsWandering y → y ≤ best) ∧
      x = .finite best
  | .localValue agent C inside, x => ∃ V Vlocal, M.IsBenchmark agent V ∧
      (M.mdp.localProblem C V M.floor).IsValue inside Vlocal ∧ x = .finite (M.start.expect Vlocal)
  | .optimalLocalValue agent C, x => ∃ V Vlocal, M.IsBenchmark agent V ∧
      (M.mdp.localProblem C V M.floor).IsOptimalValue Vlocal ∧ x = .finite (M.start.expect Vlocal)
  | .alternativeValue agent C inside, x => ∃ V after Valt, M.IsBenchmark agent V ∧
      M.mdp.IsValue after V ∧ (M.mdp.augment C).IsValue (alternative inside after) Valt ∧
      x = .finite (M.start.expect fun s => Valt (s, false))
  | .reachesGoal C inside after, x => ∃ p,
      IsReachProbability ((M.mdp.augment C).chain (alternative inside after))
        (!M.goal ·.1) (M.goal ·.1) p ∧ x = .finite (M.start.expect fun s => p (s, false))
  | .success C inside, x => ∃ p, M.mdp.IsSuccessProbability C inside p ∧
      x = .finite (M.start.expect p)
  | .tau C, x => ∃ τ, M.IsTau C τ ∧ x = .finite τ
  | .share part whole base, x => ∃ v w b, Has part (.finite v) ∧ Has whole (.finite w) ∧
      Has base (.finite b) ∧ x = .finite ((v - b) / (w - b))
  | .best agent objective maximize start, x =>
      (∃ π, (M.under agent).mdp.IsPolicy π ∧ (M.under agent).Achieves π start objective x) ∧
      ∀ π y, (M.under agent).mdp.IsPolicy π → (M.under agent).Achieves π start objective y →
        if maximize then y.le x else x.le y

/-- The quantity has a value, and whatever value it has lies between the two ends. -/
def Satisfies (quantity : Quantity n) (lower upper : Amount) : Prop :=
  (∃ x, M.Has quantity x) ∧ ∀ x, M.Has quantity x → lower.le x ∧ x.le upper

end Model
end Verixrl.Checker
