import Verixrl.BestReachability
import Verixrl.Comparison

/-! Two rules of the solvers: a strict inequality needs no witness, and minimising. -/

namespace Verixrl

variable {S A : Type} [FiniteType S] {P : S → Dist S} {live goal : S → Bool}
  {r pay L V p : S → Rat}

/-- The strict rule, with no discount: where `L < TL`, `L` is below every solution that is not
negative, the least included. Elsewhere `L` is the payoff or less, or else at most 0. -/
theorem strict_lower_bound (nonneg : ∀ s, 0 ≤ V s) (super : ∀ s, backup 1 P r live pay V s ≤ V s)
    (sub : ∀ s, L s ≤ 0 ∨
      if live s then L s < r s + (P s).expect L else L s ≤ pay s) (s : S) : L s ≤ V s := by
  obtain ⟨m, top⟩ := exists_max (fun t => L t - V t) s
  have mean := (P m).expect_le fun t _ => top t
  rw [Dist.expect_sub] at mean
  have := top s; have := nonneg m; have := super m; have := sub m
  clear top nonneg super sub
  grind [backup]

namespace MDP

variable {M : MDP S A} {π : S → A} {U best worst : S → Rat}

/-- The strict rule for the greatest chance. -/
theorem best_reach_strict_bound (greatest : M.IsBestReachProbability live goal best)
    (sub : ∀ s, L s ≤ 0 ∨ if live s then L s < M.bestReachStep live goal L s
      else L s ≤ M.bestReachStep live goal L s) : ∀ s, L s ≤ best s := by
  obtain ⟨π, policy, greedy⟩ := M.exists_greedy fun s a => (M.next s a).expect L
  refine strict_lower_bound (P := M.chain π) (live := live) (r := fun _ => 0)
    (pay := fun s => if goal s then 1 else 0) greatest.nonneg (fun s => ?_) fun s => ?_
  · have := greatest.solves s ▸ reachStep_le_bestReachStep policy s
    grind [backup, reachStep]
  · have := sub s
    have := greedy s
    clear sub greedy
    grind [bestReachStep, chain]

/-- The smallest `f a` in a list. -/
def minOver (f : A → Rat) (l : List A) : Rat := -maxOver (fun a => -f a) l

def worstReachStep (M : MDP S A) (live goal : S → Bool) (p : S → Rat) (s : S) : Rat :=
  if live s then minOver (fun a => (M.next s a).expect p) (M.actions s)
  else if goal s then 1 else 0

abbrev IsWorstReachProbability (M : MDP S A) (live goal : S → Bool) (p : S → Rat) : Prop :=
  IsLeastSolution (M.worstReachStep live goal) p

omit [FiniteType S] in
theorem worstReachStep_le (policy : M.IsPolicy π) (s : S) :
    M.worstReachStep live goal p s ≤ reachStep (M.chain π) live goal p s := by
  have := le_maxOver (fun a => -(M.next s a).expect p) (policy s)
  grind [reachStep, worstReachStep, chain, minOver]

omit [FiniteType S] in
theorem exists_worst_step (M : MDP S A) (live goal : S → Bool) (p : S → Rat) :
    ∃ π, M.IsPolicy π ∧ ∀ s, reachStep (M.chain π) live goal p s = M.worstReachStep live goal p s :=
  have ⟨π, policy, greedy⟩ := M.exists_greedy fun s a => -(M.next s a).expect p
  ⟨π, policy, fun s => by simp [reachStep, worstReachStep, minOver, chain, ← greedy s]⟩

/-- One stationary policy has the least chance in every state at once. -/
theorem exists_least_policy (M : MDP S A) (live goal : S → Bool) :
    ∃ π p, M.IsPolicy π ∧ IsReachProbability (M.chain π) live goal p ∧
      ∀ π' p', M.IsPolicy π' → IsReachProbability (M.chain π') live goal p' → ∀ s, p s ≤ p' s := by
  obtain ⟨p, reach⟩ := Classical.axiomOfChoice fun π => reach_exists (M.chain π) live goal
  obtain ⟨π, policy, unimprovable⟩ :=
    exists_unimprovable M.actions M.actions_nonempty fun π s => -p π s
  refine ⟨π, p π, policy, reach π, fun π' p' policy' reach' s => ?_⟩
  -- Taking the action of whichever does better in each state is at least as good as both.
  let both t := if p π t ≤ p' t then π t else π' t
  have better := reach_upper_bound (U := fun t => min (p π t) (p' t)) (reach both)
    (fun t => by have := (reach π).nonneg t; have := reach'.nonneg t; grind) fun t => by
      have := (reach π).solves t; have := reach'.solves t
      have := (M.chain π t).expect_mono (f := fun t => min (p π t) (p' t)) (g := p π) (by grind)
      have := (M.chain π' t).expect_mono (f := fun t => min (p π t) (p' t)) (g := p') (by grind)
      simp only [reachStep, chain, both] at *
      clear unimprovable reach
      grind
  have := congrFun (unimprovable both (fun t => by have := policy t; have := policy' t; grind)
    fun t => by have := better t; grind) s
  have := better s
  grind

theorem worst_reach_exists (M : MDP S A) (live goal : S → Bool) :
    ∃ π p, M.IsPolicy π ∧ IsReachProbability (M.chain π) live goal p ∧
      M.IsWorstReachProbability live goal p ∧
      ∀ π' p', M.IsPolicy π' → IsReachProbability (M.chain π') live goal p' → ∀ s, p s ≤ p' s := by
  obtain ⟨π, p, policy, reach, least⟩ := M.exists_least_policy live goal
  refine ⟨π, p, policy, reach, ⟨reach.nonneg, fun s => ?_, fun q nonneg solves s => ?_⟩, least⟩
  · obtain ⟨g, g_policy, greedy⟩ := M.exists_worst_step live goal p
    obtain ⟨p', reach'⟩ := reach_exists (M.chain g) live goal
    have same : p' = p := funext fun t => Rat.le_antisymm
      (reach_upper_bound reach' reach.nonneg
        (fun t => by rw [greedy, reach.solves t]; exact worstReachStep_le policy t) t)
      (least g p' g_policy reach' t)
    rw [← greedy, ← same]
    exact reach'.solves s
  · obtain ⟨g, g_policy, greedy⟩ := M.exists_worst_step live goal q
    obtain ⟨p', reach'⟩ := reach_exists (M.chain g) live goal
    exact Rat.le_trans (least g p' g_policy reach' s)
      (reach'.least q nonneg (fun t => by rw [greedy]; exact solves t) s)

theorem worst_reach_upper_bound (least : M.IsWorstReachProbability live goal worst)
    (nonneg : ∀ s, 0 ≤ U s) (super : ∀ s, M.worstReachStep live goal U s ≤ U s) (s : S) :
    worst s ≤ U s := by
  obtain ⟨g, g_policy, greedy⟩ := M.exists_worst_step live goal U
  obtain ⟨p', reach'⟩ := reach_exists (M.chain g) live goal
  obtain ⟨_, p, _, _, attained, below⟩ := M.worst_reach_exists live goal
  exact attained.unique least ▸ Rat.le_trans (below g p' g_policy reach' s)
    (reach_upper_bound reach' nonneg (fun t => greedy t ▸ super t) s)

/-- The strict rule for the least chance. It rules out a lower bound that lives on a loop. -/
theorem worst_reach_strict_bound (least : M.IsWorstReachProbability live goal worst)
    (sub : ∀ s, L s ≤ 0 ∨ if live s then L s < M.worstReachStep live goal L s
      else L s ≤ M.worstReachStep live goal L s) : ∀ s, L s ≤ worst s := by
  obtain ⟨π, policy, greedy⟩ := M.exists_worst_step live goal worst
  refine strict_lower_bound (P := M.chain π) (live := live) (r := fun _ => 0)
    (pay := fun s => if goal s then 1 else 0) least.nonneg (fun s => ?_) fun s => ?_
  · have := (least.solves s).trans (greedy s).symm
    grind [backup, reachStep]
  · have := sub s
    have := worstReachStep_le (live := live) (goal := goal) (p := L) policy s
    clear sub greedy
    grind [reachStep]

/-- With a discount, the least value is the negative of the greatest value of the costs. -/
theorem least_value_of_costs {Vcost : S → Rat} (policy : M.IsPolicy π) (value : M.IsValue π V)
    (optimal : { M with reward := fun s a => -M.reward s a : MDP S A }.IsOptimalValue Vcost) :
    ∀ s, -Vcost s ≤ V s :=
  policy_lower_bound value.stopped fun s => by
    have best := le_maxOver ({ M with reward := fun s a => -M.reward s a : MDP S A }.q Vcost s)
      (policy s)
    rw [← optimal s] at best
    have negated := (M.next s (π s)).expect_scale (-1) Vcost
    simp only [Rat.neg_mul, Rat.one_mul] at negated
    simp only [policyBackup_eq, q, negated] at best ⊢
    grind

end MDP
end Verixrl
