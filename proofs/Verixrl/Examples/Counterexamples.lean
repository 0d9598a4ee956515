import Verixrl.Examples.Instances

/-! The hypotheses are needed: without each one, the conclusion fails on the bridge. -/

namespace Verixrl.Examples

open Place Move MDP

/-- With negative rewards and a floor of 0, leaving the corridor looks better than it is. -/
theorem theorem14_needs_nonnegative_rewards : ∃ inside VL VA,
    (costly.localProblem overBridge (Vstar · - 10) 0).IsOptimal inside VL ∧
    (costly.augment overBridge).IsValue (alternative inside bestPolicy) VA ∧
    VA (start, false) < VL start :=
  ⟨fun s => if overBridge.interior s then dash else walk, vector (-0.99) (-5.03) (-9) 0 0,
    fun x => if x = (bridge, false) then -9.53 else Vstar x.1 - 10,
    by constructor <;> decide +kernel, by decide +kernel, by decide +kernel⟩

/-- An estimate of 2 for a goal that is worth 1 promises more than the policy earns. -/
theorem theorem14_needs_true_values : ∃ VL,
    (world.localProblem overBridge (fun _ => 2) 0).IsOptimal walking VL ∧
    Valt (start, false) < VL start :=
  ⟨vector (5963/4271) (7309/4271) 2 0 0, by constructor <;> decide +kernel, by decide +kernel⟩

/-- The goal is two steps away. With `τ = 8` the bound exceeds the success probability. -/
theorem theorem15_needs_valid_tau :
    success start < (Vlocal start - (1/50) / (1 - world.γ)) / (world.γ ^ 8 * Vstar goal) := by
  decide +kernel

/-- While the pit is live, "success is certain" solves the undiscounted equation, although the
reckless policy succeeds with probability 109/199. -/
theorem lower_bound_needs_witness :
    (∀ s, 1 = reachStep (world.chain reckless) (· != goal) (· == goal) (fun _ => 1) s) ∧
    IsReachProbability (world.chain reckless) (· != goal) (· == goal)
      (vector (109/199) (1/2) 1 (389/398) 0) :=
  ⟨by decide +kernel,
    isReachProbability_of_ranking (claimed := fun s => s != goal && s != pit)
      (rank := vector 2 1 0 1 0) (by decide +kernel) (by decide +kernel) (by decide +kernel)
      (by decide +kernel)⟩

end Verixrl.Examples
