import Verixrl.Regions

/-! The expected reward until a target, with no discount. As in PRISM, it is finite exactly where
the target is reached with probability 1. -/

namespace Verixrl

variable {S : Type} {P : S → Dist S} {target : S → Bool} {r p V L U : S → Rat}

/-- `p` is the chance of reaching the target. Where that is 1, `V` is the expected reward. -/
structure IsRewardUntil (P : S → Dist S) (r : S → Rat) (target : S → Bool) (p V : S → Rat) :
    Prop where
  reach : IsReachProbability P (!target ·) target p
  value : IsChainValue 1 P r (fun s => !target s && p s = 1) (fun _ => 0) V

variable [FiniteType S]

theorem sure_transient (reach : IsReachProbability P (!target ·) target p) :
    Transient 1 P fun s => !target s && p s = 1 :=
  (chanceOn_of_reach reach fun _ h => h).transient.mono fun s => by grind

theorem sure_closed (reach : IsReachProbability P (!target ·) target p) {s t : S}
    (live : target s = false) (sure : p s = 1) (next : t ∈ (P s).support) : p t = 1 :=
  (P s).eq_of_le_expect (reach_le_one reach) (by have := reach.solves s; grind [reachStep]) next

theorem reward_until_exists (P : S → Dist S) (r : S → Rat) (target : S → Bool) :
    ∃ p V, IsRewardUntil P r target p V :=
  have ⟨p, reach⟩ := reach_exists P (!target ·) target
  have ⟨V, value⟩ := (sure_transient reach).value_exists r fun _ => 0
  ⟨p, V, reach, value⟩

/-- `V` is the limit of the rewards of the first `n` steps. -/
theorem reward_until_converges (reward : IsRewardUntil P r target p V) {s : S} (sure : p s = 1) :
    ConvergesTo (fun n => returnWithin 1 P r (!target ·) (fun _ => 0) n s) (V s) := by
  have same : ∀ n s, p s = 1 → returnWithin 1 P r (!target ·) (fun _ => 0) n s =
      returnWithin 1 P r (fun s => !target s && p s = 1) (fun _ => 0) n s := by
    intro n
    induction n with
    | zero => intros; rfl
    | succ n ih =>
      intro s sure
      cases live : target s
      · simp [returnWithin, backup, live, sure,
          (P s).expect_congr fun t next => ih t (sure_closed reward.reach live sure next)]
      · simp [returnWithin, backup, live]
  simp only [same _ s sure]
  exact (sure_transient reward.reach).return_converges (by decide) (by decide) reward.value s

/-- A state of positive rank may step to a lower positive rank, or keeps to positive ranks no
higher than its own. -/
abbrev Strays (d : Dist S) (rank : S → Nat) (s : S) : Prop :=
  (∃ t ∈ d.support, 0 < rank t ∧ rank t < rank s) ∨ ∀ t ∈ d.support, 0 < rank t ∧ rank t ≤ rank s

/-- Such ranks show that the target may be missed. -/
theorem rank_zero_of_sure {rank : S → Nat} (reach : IsReachProbability P (!target ·) target p)
    (strays : ∀ s, 0 < rank s → target s = false ∧ Strays (P s) rank s) {s : S} (sure : p s = 1) :
    rank s = 0 := by
  have upTo : ∀ k s, p s = 1 → rank s ≤ k → rank s = 0 := by
    intro k
    induction k with
    | zero => omega
    | succ k lower =>
      intro s sure
      obtain ⟨n, path⟩ := successPath_of_pos reach (s := s) (by grind)
      induction path with
      | @arrived s _ arrived => have := strays s; grind
      | @step _ s t _ next _ ih =>
        intro low
        apply Classical.byContradiction
        intro ranked
        obtain ⟨live, ⟨u, hu, _⟩ | stays⟩ := strays s (by omega)
        · have := lower u (sure_closed reach live sure hu); omega
        · have := ih (sure_closed reach live sure next); have := stays t next; omega
  exact upTo _ s sure (Nat.le_refl _)

/-- A lower bound needs no witness that the target is reached: otherwise the reward is infinite. -/
theorem reward_lower_bound (reward : IsRewardUntil P r target p V) (ends : ∀ s, target s → L s ≤ 0)
    (sub : ∀ s, target s = false → p s = 1 → L s ≤ r s + (P s).expect L) :
    ∀ s, p s = 1 → L s ≤ V s :=
  (sure_transient reward.reach).le_on fun s sure => by
    have here := reward.value s
    cases live : target s <;> simp [backup, live, sure] at here
    · have := sub s live sure
      exact .inr ⟨by simp [sure], fun t => sure_closed reward.reach live sure, by grind⟩
    · exact .inl (here ▸ ends s live)

/-- An upper bound holds on a closed set that is left only through the target. -/
theorem reward_upper_bound {finite : S → Bool} (reward : IsRewardUntil P r target p V)
    (left : Transient 1 P fun s => !target s && finite s) (ends : ∀ s, target s → 0 ≤ U s)
    (super : ∀ s, target s = false → finite s →
      (∀ t ∈ (P s).support, finite t) ∧ r s + (P s).expect U ≤ U s) (s : S) (hs : finite s) :
    p s = 1 ∧ V s ≤ U s := by
  have sure s (hs : finite s) : p s = 1 := Rat.le_antisymm (reach_le_one reward.reach s) <|
    left.le_on (K := (finite ·)) (X := fun _ => 1) (fun s hs => by
      have here := reward.reach.solves s
      cases live : target s <;> simp [reachStep, live] at here
      · exact .inr ⟨by simp [hs], (super s live hs).1, by rw [Dist.expect_const]; grind⟩
      · left; grind) s hs
  refine ⟨sure s hs, left.le_on (K := (finite ·)) (fun s hs => ?_) s hs⟩
  have here := reward.value s
  cases live : target s <;> simp [backup, live, sure s hs] at here
  · have ⟨closed, le⟩ := super s live hs
    exact .inr ⟨by simp [hs], closed, by clear super sure ends; grind⟩
  · exact .inl (here ▸ ends s live)

end Verixrl
