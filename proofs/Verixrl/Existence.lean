import Verixrl.Comparison

/-! Every finite MDP has rational values and an optimal policy, so no theorem that assumes them
is vacuous. -/

namespace Verixrl.MDP

variable {S A : Type} [FiniteType S] (M : MDP S A)

theorem stopped_value_exists (π : S → A) (live : S → Bool) (pay : S → Rat) :
    ∃ V, M.IsStoppedValue π live pay V := (M.transient π live).value_exists _ pay

theorem value_exists (π : S → A) : ∃ V, M.IsValue π V :=
  M.stopped_value_exists π (fun _ => true) (fun _ => 0)

theorem stopped_optimum_exists (live : S → Bool) (pay : S → Rat) :
    ∃ π V, M.IsPolicy π ∧ M.IsStoppedValue π live pay V ∧ M.IsStoppedOptimum live pay V := by
  obtain ⟨value, solves⟩ := Classical.axiomOfChoice fun π => M.stopped_value_exists π live pay
  obtain ⟨π, policy, unimprovable⟩ := exists_unimprovable M.actions M.actions_nonempty value
  -- The greedy policy is at least as good as `π`, hence exactly as good.
  obtain ⟨π', policy', greedy⟩ := M.exists_greedy_backup live pay (value π)
  have same := unimprovable π' policy' <| policy_lower_bound (solves π') fun s => by
    rw [greedy, solves π s]; exact policyBackup_le_optimalBackup policy s
  exact ⟨π, value π, policy, solves π, fun s => by rw [← greedy, ← same]; exact solves π' s⟩

theorem optimal_exists : ∃ π V, M.IsOptimal π V :=
  have ⟨π, V, policy, value, optimal⟩ := M.stopped_optimum_exists (fun _ => true) (fun _ => 0)
  ⟨π, V, policy, value, optimal⟩

end Verixrl.MDP
