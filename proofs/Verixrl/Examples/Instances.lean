import Verixrl.BestReachability
import Verixrl.Examples.Bridge

/-! Each theorem applied to the bridge, with all its hypotheses discharged. -/

namespace Verixrl.Examples

open Place MDP

/-- An enclosure of width 0.02 from one backup of two rounded vectors. -/
theorem optimal_enclosure : 0.8 ≤ Vstar start ∧ Vstar start ≤ 0.82 :=
  ⟨optimal_lower_bound (L := vector 0.8 0.88 1 0.89 0) benchmark.optimal.stopped
      (by decide +kernel) start,
    optimal_upper_bound (U := vector 0.82 0.89 1 0.895 0) benchmark.optimal.stopped
      (by decide +kernel) start⟩

theorem policy_enclosure : 0.7 ≤ Vlocal start ∧ Vlocal start ≤ 0.72 :=
  have value := absorb_value_iff.1 solved.value
  ⟨policy_lower_bound (L := vector 0.7 0.86 1 0 0) value (by decide +kernel) start,
    policy_upper_bound (U := vector 0.72 0.87 1 0 0) value (by decide +kernel) start⟩

theorem only_optimum {V : Place → Rat} (h : world.IsOptimalValue V) : V = Vstar :=
  optimal_value_unique h.stopped benchmark.optimal.stopped

theorem success_enclosure : 0.87 ≤ success start ∧ success start ≤ 0.89 :=
  ⟨reach_lower_bound_of_steps (L := vector 0.87 0.97 1 0 0) (claimed := overBridge.interior)
      (steps := vector 3 2 0 0 0) succeeds (by decide +kernel) (by decide +kernel)
      (by decide +kernel) start,
    reach_upper_bound (U := vector 0.89 0.98 1 0 0) succeeds (by decide +kernel)
      (by decide +kernel) start⟩

theorem best_success : ∃ best, world.IsBestReachProbability overBridge.interior
    overBridge.terminal best ∧ best start = 36/41 := by
  obtain ⟨_, best, _, _, h⟩ := world.best_reach_exists overBridge.interior overBridge.terminal
  exact ⟨best, h, Rat.le_antisymm
    (best_reach_upper_bound (U := success) h (by decide +kernel) (by decide +kernel) start)
    (best_reach_lower_bound (π := walking) (L := success) (claimed := overBridge.interior)
      (rank := vector 2 1 0 0 0) h (by decide +kernel) (by decide +kernel) (by decide +kernel)
      (by decide +kernel) start)⟩

theorem lemma16_instance : ConvergesTo (fun n => world.expectedReturn
    (fun past s => alternative walking bestPolicy (s, overBridge.hasLeft past s)) n [] start)
    (6617098/8196049) := lemma16 altValue [] start

/-- 0.713 ≤ 0.807. The proof of `theorem14` instantiates Lemmas 17 and 18. -/
theorem theorem14_instance : Vlocal start ≤ Valt (start, false) :=
  theorem14 (by decide +kernel) benchmark solved altValue rfl

/-- 0.807 = 0.713 + 0.094. -/
theorem slack_instance : Valt (start, false) = Vlocal start + slack start :=
  theorem14_slack benchmark.value solved.value altValue (by decide +kernel) rfl

/-- 0.634 ≤ 0.878. -/
theorem theorem15_instance : 219280/345951 ≤ success start :=
  Rat.le_trans (by decide +kernel) <| theorem15 (rmax := 1/50) (top := 1) solved.value succeeds
    (by decide +kernel) (by decide +kernel) (by decide +kernel) twoSteps (by decide +kernel)
    (by decide +kernel)

/-- 0.792 ≤ 0.878. -/
theorem tighter_instance : 274100/345951 ≤ success start :=
  Rat.le_trans (by decide +kernel) <| tighter_bound (c := 1/5) (top := 1) solved.value succeeds
    (by decide +kernel) (by decide +kernel) (by decide +kernel) twoSteps (by decide +kernel)
    (by decide +kernel)

theorem costly_benchmark : costly.IsOptimal bestPolicy (Vstar · - 10) := by
  constructor <;> decide +kernel

theorem costly_solved :
    (costly.localProblem overBridge (Vstar · - 10) (-10)).IsOptimal walking (Vlocal · - 10) := by
  constructor <;> decide +kernel

theorem theorem14_floor_instance : Vlocal start - 10 ≤ Valt (start, false) - 10 :=
  theorem14_with_floor (Valt := (Valt · - 10)) (s := start) (by decide +kernel) costly_benchmark
    costly_solved (by decide +kernel) rfl

theorem theorem15_floor_instance : 219280/345951 ≤ success start :=
  Rat.le_trans (by decide +kernel) <| theorem15_with_floor (c := -49/5) (top := -9)
    costly_solved.value succeeds (by decide +kernel) (by decide +kernel) (by decide +kernel)
    twoSteps (by decide +kernel) (by decide +kernel)

end Verixrl.Examples
