import Verixrl

/-! The main theorems. `check.sh` reads what these commands print, and what a theorem rests on
includes what its lemmas rest on. -/

open Verixrl Verixrl.MDP Verixrl.Examples

-- The certificate checker
#print axioms Checker.check_sound

-- Comparison, discounted
#print axioms policy_lower_bound
#print axioms policy_upper_bound
#print axioms policy_value_unique
#print axioms optimal_lower_bound
#print axioms optimal_upper_bound
#print axioms optimal_value_unique
#print axioms policy_le_optimal
#print axioms floor_le_value

-- Comparison, undiscounted
#print axioms reach_upper_bound
#print axioms reach_lower_bound_of_ranking
#print axioms reach_lower_bound_of_steps
#print axioms isReachProbability_of_ranking
#print axioms reach_le_one
#print axioms best_reach_upper_bound
#print axioms best_reach_lower_bound
#print axioms policy_reach_le_best
#print axioms strict_lower_bound
#print axioms best_reach_strict_bound

-- Minimising
#print axioms worst_reach_exists
#print axioms worst_reach_upper_bound
#print axioms worst_reach_strict_bound
#print axioms least_value_of_costs

-- Rewards until a target
#print axioms reward_until_exists
#print axioms reward_until_converges
#print axioms reward_lower_bound
#print axioms reward_upper_bound
#print axioms rank_zero_of_sure

-- The values exist and mean what they should
#print axioms Transient.value_exists
#print axioms Transient.return_converges
#print axioms value_exists
#print axioms stopped_value_exists
#print axioms stopped_optimum_exists
#print axioms optimal_exists
#print axioms reach_exists
#print axioms best_reach_exists
#print axioms value_is_limit
#print axioms return_le_optimal
#print axioms reach_converges
#print axioms absorb_value_iff
#print axioms absorb_optimal_iff

-- Theorem 14
#print axioms lemma16
#print axioms lemma17
#print axioms lemma18
#print axioms theorem14
#print axioms theorem14_general
#print axioms theorem14_with_floor
#print axioms theorem14_slack

-- Theorem 15
#print axioms theorem15
#print axioms theorem15_with_floor
#print axioms tighter_bound
#print axioms tighter_bound_is_tighter
#print axioms needsSteps_of_distance
#print axioms deferring_local_value
#print axioms raising_local_value
#print axioms theorem15_as_printed

-- Instances
#print axioms optimal_enclosure
#print axioms policy_enclosure
#print axioms success_enclosure
#print axioms only_optimum
#print axioms best_success
#print axioms lemma16_instance
#print axioms theorem14_instance
#print axioms slack_instance
#print axioms theorem15_instance
#print axioms tighter_instance
#print axioms theorem14_floor_instance
#print axioms theorem15_floor_instance

-- Counterexamples
#print axioms theorem14_needs_nonnegative_rewards
#print axioms theorem14_needs_true_values
#print axioms theorem15_needs_valid_tau
#print axioms lower_bound_needs_witness
