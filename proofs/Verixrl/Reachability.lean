import Verixrl.Convergence

/-! The probability of leaving the live states at a goal. Without a discount its equation can have
many solutions; the probability is the least nonnegative one. -/

namespace Verixrl

variable {S : Type}

/-- One undiscounted step. `goal` is read only where `live` is false. -/
def reachStep (P : S → Dist S) (live goal : S → Bool) (p : S → Rat) (s : S) : Rat :=
  if live s then (P s).expect p else if goal s then 1 else 0

/-- The probability of succeeding in fewer than `n` steps. -/
def reachWithin (P : S → Dist S) (live goal : S → Bool) : Nat → S → Rat
  | 0 => fun _ => 0
  | n + 1 => reachStep P live goal (reachWithin P live goal n)

/-- `p` is the least nonnegative solution of `p = step p`. -/
structure IsLeastSolution (step : (S → Rat) → S → Rat) (p : S → Rat) : Prop where
  nonneg : ∀ s, 0 ≤ p s
  solves : ∀ s, p s = step p s
  least : ∀ q : S → Rat, (∀ s, 0 ≤ q s) → (∀ s, q s = step q s) → ∀ s, p s ≤ q s

abbrev IsReachProbability (P : S → Dist S) (live goal : S → Bool) (p : S → Rat) : Prop :=
  IsLeastSolution (reachStep P live goal) p

/-- A path of `n` steps and positive probability that succeeds. -/
inductive SuccessPath (P : S → Dist S) (live goal : S → Bool) : Nat → S → Prop
  | arrived {s} : live s = false → goal s → SuccessPath P live goal 0 s
  | step {n s t} : live s → t ∈ (P s).support → SuccessPath P live goal n t →
      SuccessPath P live goal (n + 1) s

theorem IsLeastSolution.unique {step : (S → Rat) → S → Rat} {p q : S → Rat}
    (hp : IsLeastSolution step p) (hq : IsLeastSolution step q) : p = q :=
  funext fun s =>
    Rat.le_antisymm (hp.least q hq.nonneg hq.solves s) (hq.least p hp.nonneg hp.solves s)

variable {P : S → Dist S} {live goal : S → Bool} {p L U : S → Rat}

open Classical in
/-- The live states from which success is possible. The other live states cause the spurious
solutions. -/
noncomputable def hopeful (P : S → Dist S) (live goal : S → Bool) (s : S) : Bool :=
  decide (live s ∧ ∃ n, SuccessPath P live goal n s)

theorem hopeful_iff {s : S} :
    hopeful P live goal s ↔ live s ∧ ∃ n, SuccessPath P live goal n s := by
  simp [hopeful]

theorem hopeful_transient [FiniteType S] : Transient 1 P (hopeful P live goal) := by
  intro D h s
  obtain ⟨m, top⟩ := exists_max D s
  apply Classical.byContradiction
  intro positive
  have := top s
  have at_top : ∀ t, D t = D m → hopeful P live goal t ∧ D m ≤ (P t).expect D := fun t => by
    have := h t; grind
  -- A positive maximum would follow a successful path to its end, which is not live.
  have no_path : ∀ n t, SuccessPath P live goal n t → D t ≠ D m := by
    intro n t path
    induction path with
    | arrived stopped _ => exact fun eq => by simpa [stopped] using hopeful_iff.1 (at_top _ eq).1
    | step _ next _ ih => exact fun eq => ih (Dist.eq_of_le_expect _ top (at_top _ eq).2 next)
  obtain ⟨_, n, path⟩ := hopeful_iff.1 (at_top m rfl).1
  exact no_path n m path rfl

/-- The payoff of stopping: 1 at a goal, 0 anywhere else. -/
def successPayoff (live goal : S → Bool) (s : S) : Rat := if live s = false ∧ goal s then 1 else 0

/-- Stopping at hopeless states changes nothing for a vector that is zero there. -/
theorem reachStep_eq_backup (zero : ∀ s, (¬ ∃ n, SuccessPath P live goal n s) → p s = 0) (s : S) :
    reachStep P live goal p s =
      backup 1 P (fun _ => 0) (hopeful P live goal) (successPayoff live goal) p s := by
  have := hopeful_iff (P := P) (live := live) (goal := goal) (s := s)
  have : live s → (¬ ∃ n, SuccessPath P live goal n s) → (P s).expect p = 0 := fun hs none =>
    (P s).expect_eq fun t ht => zero t fun ⟨n, path⟩ => none ⟨n + 1, .step hs ht path⟩
  clear zero
  unfold reachStep backup successPayoff
  grind

theorem backup_eq_zero_of_no_path {s : S} (none : ¬ ∃ n, SuccessPath P live goal n s) :
    backup 1 P (fun _ => 0) (hopeful P live goal) (successPayoff live goal) p s = 0 := by
  have : ¬ hopeful P live goal s := fun h => none (hopeful_iff.1 h).2
  have : ¬ (live s = false ∧ goal s) := fun h => none ⟨0, .arrived h.1 h.2⟩
  grind [backup, successPayoff]

variable [FiniteType S]

theorem hopeful_value_le
    (value : IsChainValue 1 P (fun _ => 0) (hopeful P live goal) (successPayoff live goal) p)
    (nonneg : ∀ s, 0 ≤ U s) (super : ∀ s, reachStep P live goal U s ≤ U s) : ∀ s, p s ≤ U s :=
  hopeful_transient.upper_bound value fun s => by
    have := nonneg s
    have := super s
    have : hopeful P live goal s → live s := fun h => (hopeful_iff.1 h).1
    grind [backup, reachStep, successPayoff]

theorem exists_hopeful_value (P : S → Dist S) (live goal : S → Bool) :
    ∃ p, IsReachProbability P live goal p ∧
      IsChainValue 1 P (fun _ => 0) (hopeful P live goal) (successPayoff live goal) p := by
  have transient := hopeful_transient (P := P) (live := live) (goal := goal)
  obtain ⟨p, value⟩ := transient.value_exists (fun _ => 0) (successPayoff live goal)
  refine ⟨p, ⟨?_, fun s => ?_, fun q nonneg solves => ?_⟩, value⟩
  · exact transient.lower_bound value fun s => by
      simp only [backup, successPayoff, Dist.expect_const]; grind
  · rw [reachStep_eq_backup fun t none => (value t).trans (backup_eq_zero_of_no_path none)]
    exact value s
  · exact hopeful_value_le value nonneg fun s => by rw [← solves s]; exact Rat.le_refl

theorem reach_exists (P : S → Dist S) (live goal : S → Bool) :
    ∃ p, IsReachProbability P live goal p :=
  (exists_hopeful_value P live goal).imp fun _ => And.left

theorem hopeful_value_of_reach (reach : IsReachProbability P live goal p) :
    IsChainValue 1 P (fun _ => 0) (hopeful P live goal) (successPayoff live goal) p := by
  obtain ⟨q, hq, value⟩ := exists_hopeful_value P live goal
  exact reach.unique hq ▸ value

/-- An upper bound needs no witness. -/
theorem reach_upper_bound (reach : IsReachProbability P live goal p)
    (nonneg : ∀ s, 0 ≤ U s) (super : ∀ s, reachStep P live goal U s ≤ U s) : ∀ s, p s ≤ U s :=
  hopeful_value_le (hopeful_value_of_reach reach) nonneg super

theorem reach_le_one (reach : IsReachProbability P live goal p) : ∀ s, p s ≤ 1 :=
  reach_upper_bound reach (fun _ => by decide) fun s => by
    simp only [reachStep, Dist.expect_const]; grind

/-- A lower bound needs a ranking, but only where it claims something positive. A chain with traps
has no ranking on all its live states. -/
theorem reach_lower_bound_of_ranking {claimed : S → Bool} {rank : S → Rat}
    (reach : IsReachProbability P live goal p) (sub : ∀ s, L s ≤ reachStep P live goal L s)
    (covers : ∀ s, live s → 0 < L s → claimed s) (ranking : IsRanking P claimed rank) (s : S) :
    L s ≤ p s := by
  have := transient_of_ranking ranking (fun s => L s - p s) (fun s => by
    have := sub s; have := covers s; have := reach.nonneg s; have := reach.solves s
    rw [Dist.expect_sub]; grind [reachStep]) s
  grind

theorem reach_lower_bound_of_steps {claimed : S → Bool} {steps : S → Rat}
    (reach : IsReachProbability P live goal p) (sub : ∀ s, L s ≤ reachStep P live goal L s)
    (covers : ∀ s, live s → 0 < L s → claimed s) (bound : IsStepBound P claimed steps) :
    ∀ s, L s ≤ p s :=
  reach_lower_bound_of_ranking reach sub covers bound.isRanking

/-- What a certificate of an exact probability has to show. -/
theorem isReachProbability_of_ranking {claimed : S → Bool} {rank : S → Rat}
    (nonneg : ∀ s, 0 ≤ p s) (solves : ∀ s, p s = reachStep P live goal p s)
    (covers : ∀ s, live s → 0 < p s → claimed s) (ranking : IsRanking P claimed rank) :
    IsReachProbability P live goal p := by
  obtain ⟨q, reach⟩ := reach_exists P live goal
  have same : p = q := funext fun s => Rat.le_antisymm
    (reach_lower_bound_of_ranking reach (fun s => by rw [← solves s]; exact Rat.le_refl)
      covers ranking s)
    (reach.least p nonneg solves s)
  exact same ▸ reach

/-- The least solution deserves the name "probability". -/
theorem reach_converges (reach : IsReachProbability P live goal p) (s : S) :
    ConvergesTo (fun n => reachWithin P live goal n s) (p s) := by
  have same : ∀ n, reachWithin P live goal n =
      returnWithin 1 P (fun _ => 0) (hopeful P live goal) (successPayoff live goal) n := by
    intro n
    induction n with
    | zero => rfl
    | succ n ih =>
      rw [reachWithin, ih]
      refine funext (reachStep_eq_backup fun t none => ?_)
      cases n with
      | zero => rfl
      | succ n => exact backup_eq_zero_of_no_path none
  simp only [same]
  exact hopeful_transient.return_converges (by decide) (by decide) (hopeful_value_of_reach reach) s

end Verixrl
