import Verixrl.Reachability
import Verixrl.MDP

/-! The best probability of reaching a goal over all policies, and how to bound it. -/

namespace Verixrl.MDP

variable {S A : Type}

def bestReachStep (M : MDP S A) (live goal : S → Bool) (p : S → Rat) (s : S) : Rat :=
  if live s then maxOver (fun a => (M.next s a).expect p) (M.actions s)
  else if goal s then 1 else 0

abbrev IsBestReachProbability (M : MDP S A) (live goal : S → Bool) (p : S → Rat) : Prop :=
  IsLeastSolution (M.bestReachStep live goal) p

variable {M : MDP S A} {π π' : S → A} {live goal : S → Bool} {p p' best L U : S → Rat}

theorem reachStep_le_bestReachStep (policy : M.IsPolicy π) (s : S) :
    reachStep (M.chain π) live goal p s ≤ M.bestReachStep live goal p s := by
  have := le_maxOver (fun a => (M.next s a).expect p) (policy s)
  grind [reachStep, bestReachStep, chain]

variable [FiniteType S]

theorem policy_reach_upper_bound (policy : M.IsPolicy π)
    (reach : IsReachProbability (M.chain π) live goal p) (nonneg : ∀ s, 0 ≤ U s)
    (super : ∀ s, M.bestReachStep live goal U s ≤ U s) : ∀ s, p s ≤ U s :=
  reach_upper_bound reach nonneg fun s =>
    Rat.le_trans (reachStep_le_bestReachStep policy s) (super s)

/-- Switching only for a strict gain is safe. Switching on a tie could close a loop. -/
theorem reach_le_of_strict_switch (reach : IsReachProbability (M.chain π) live goal p)
    (reach' : IsReachProbability (M.chain π') live goal p')
    (switch : ∀ s, π' s = π s ∨ (M.chain π s).expect p < (M.chain π' s).expect p) (s : S) :
    p s ≤ p' s := by
  obtain ⟨m, top⟩ := exists_max (fun t => p t - p' t) s
  apply Classical.byContradiction
  intro worse
  have := top s
  -- Where the loss is largest nothing was switched, and the loss stays that large.
  have at_top : ∀ t, p t - p' t = p m - p' m →
      live t ∧ p m - p' m ≤ (M.chain π t).expect fun u => p u - p' u := fun t eq => by
    have bound := (M.chain π' t).expect_le fun u _ => top u
    rw [Dist.expect_sub] at bound ⊢
    have := reach.solves t; have := reach'.solves t; have := switch t
    clear top switch
    grind [reachStep, chain]
  have no_path : ∀ n t, SuccessPath (M.chain π) live goal n t → p t - p' t ≠ p m - p' m := by
    intro n t path
    induction path with
    | arrived stopped _ => exact fun eq => by simpa [stopped] using (at_top _ eq).1
    | step _ next _ ih => exact fun eq => ih (Dist.eq_of_le_expect _ top (at_top _ eq).2 next)
  have : p m = 0 := (hopeful_value_of_reach reach m).trans
    (backup_eq_zero_of_no_path fun ⟨n, path⟩ => no_path n m path rfl)
  have := reach'.nonneg m
  grind

theorem best_reach_exists (M : MDP S A) (live goal : S → Bool) :
    ∃ π p, M.IsPolicy π ∧ IsReachProbability (M.chain π) live goal p ∧
      M.IsBestReachProbability live goal p := by
  obtain ⟨p, reach⟩ := Classical.axiomOfChoice fun π => reach_exists (M.chain π) live goal
  obtain ⟨π, policy, unimprovable⟩ := exists_unimprovable M.actions M.actions_nonempty p
  obtain ⟨g, g_policy, greedy⟩ := M.exists_greedy fun s a => (M.next s a).expect (p π)
  obtain ⟨π', switched⟩ : ∃ π' : S → A, ∀ s, π' s =
      if (M.chain π s).expect (p π) < (M.chain g s).expect (p π) then g s else π s :=
    ⟨_, fun _ => rfl⟩
  have same := unimprovable π' (fun s => by have := policy s; have := g_policy s; grind)
    (reach_le_of_strict_switch (reach π) (reach π') fun s => by have := switched s; grind [chain])
  refine ⟨π, p π, policy, reach π, (reach π).nonneg, fun s => ?_, fun q nonneg solves => ?_⟩
  · have solves := same ▸ (reach π').solves s
    have := le_maxOver (fun a => (M.next s a).expect (p π)) (policy s)
    have := greedy s; have := switched s
    clear unimprovable greedy switched
    grind [reachStep, bestReachStep, chain]
  · exact policy_reach_upper_bound policy (reach π) nonneg fun s => by
      rw [← solves s]; exact Rat.le_refl

theorem policy_reach_le_best (policy : M.IsPolicy π)
    (reach : IsReachProbability (M.chain π) live goal p)
    (hbest : M.IsBestReachProbability live goal best) : ∀ s, p s ≤ best s :=
  policy_reach_upper_bound policy reach hbest.nonneg fun s => by
    rw [← hbest.solves s]; exact Rat.le_refl

theorem best_reach_upper_bound (hbest : M.IsBestReachProbability live goal best)
    (nonneg : ∀ s, 0 ≤ U s) (super : ∀ s, M.bestReachStep live goal U s ≤ U s) :
    ∀ s, best s ≤ U s := by
  obtain ⟨π, p, policy, reach, attained⟩ := M.best_reach_exists live goal
  exact attained.unique hbest ▸ policy_reach_upper_bound policy reach nonneg super

/-- The witness for a lower bound is one policy together with a ranking for that policy. -/
theorem best_reach_lower_bound {claimed : S → Bool} {rank : S → Rat}
    (hbest : M.IsBestReachProbability live goal best) (policy : M.IsPolicy π)
    (sub : ∀ s, L s ≤ reachStep (M.chain π) live goal L s)
    (covers : ∀ s, live s → 0 < L s → claimed s) (ranking : IsRanking (M.chain π) claimed rank)
    (s : S) : L s ≤ best s := by
  obtain ⟨p, reach⟩ := reach_exists (M.chain π) live goal
  exact Rat.le_trans (reach_lower_bound_of_ranking reach sub covers ranking s)
    (policy_reach_le_best policy reach hbest s)

end Verixrl.MDP
