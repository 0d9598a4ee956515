import Verixrl.MDP

/-! The discounted comparison principle: a one-step inequality bounds the true value. -/

namespace Verixrl.MDP

variable {S A : Type} {M : MDP S A} {π : S → A} {live : S → Bool} {pay L U V W : S → Rat}

theorem policyBackup_le_optimalBackup (policy : M.IsPolicy π) (s : S) :
    M.policyBackup π live pay V s ≤ M.optimalBackup live pay V s := by
  have := le_maxOver (M.q V s) (policy s)
  grind [policyBackup_eq, optimalBackup]

theorem exists_greedy_backup (M : MDP S A) (live : S → Bool) (pay V : S → Rat) :
    ∃ π, M.IsPolicy π ∧ ∀ s, M.policyBackup π live pay V s = M.optimalBackup live pay V s := by
  obtain ⟨π, policy, greedy⟩ := M.exists_greedy (M.q V)
  exact ⟨π, policy, fun s => by rw [policyBackup_eq, greedy, optimalBackup]⟩

variable [FiniteType S]

theorem policy_lower_bound (value : M.IsStoppedValue π live pay V)
    (sub : ∀ s, L s ≤ M.policyBackup π live pay L s) : ∀ s, L s ≤ V s :=
  (M.transient π live).lower_bound value sub

theorem policy_upper_bound (value : M.IsStoppedValue π live pay V)
    (super : ∀ s, M.policyBackup π live pay U s ≤ U s) : ∀ s, V s ≤ U s :=
  (M.transient π live).upper_bound value super

theorem policy_value_unique (hV : M.IsStoppedValue π live pay V)
    (hW : M.IsStoppedValue π live pay W) : V = W :=
  (M.transient π live).value_unique hV hW

theorem optimal_comparison (sub : ∀ s, L s ≤ M.optimalBackup live pay L s)
    (super : ∀ s, M.optimalBackup live pay U s ≤ U s) : ∀ s, L s ≤ U s := by
  obtain ⟨π, policy, greedy⟩ := M.exists_greedy_backup live pay L
  exact (M.transient π live).comparison (fun s => (greedy s ▸ sub s :))
    fun s => Rat.le_trans (policyBackup_le_optimalBackup policy s) (super s)

theorem optimal_lower_bound (optimum : M.IsStoppedOptimum live pay V)
    (sub : ∀ s, L s ≤ M.optimalBackup live pay L s) : ∀ s, L s ≤ V s :=
  optimal_comparison sub fun s => by rw [← optimum s]; exact Rat.le_refl

theorem optimal_upper_bound (optimum : M.IsStoppedOptimum live pay V)
    (super : ∀ s, M.optimalBackup live pay U s ≤ U s) : ∀ s, V s ≤ U s :=
  optimal_comparison (fun s => by rw [← optimum s]; exact Rat.le_refl) super

theorem optimal_value_unique (hV : M.IsStoppedOptimum live pay V)
    (hW : M.IsStoppedOptimum live pay W) : V = W :=
  funext fun s => Rat.le_antisymm
    (optimal_upper_bound hV (fun s => by rw [← hW s]; exact Rat.le_refl) s)
    (optimal_upper_bound hW (fun s => by rw [← hV s]; exact Rat.le_refl) s)

theorem policy_le_optimal (policy : M.IsPolicy π) (value : M.IsStoppedValue π live pay V)
    (optimum : M.IsStoppedOptimum live pay W) : ∀ s, V s ≤ W s :=
  policy_upper_bound value fun s => by
    rw [optimum s]; exact policyBackup_le_optimalBackup policy s

/-- With negative rewards the floor `R_min / (1 - γ)` takes the place of zero. -/
theorem floor_le_value {floor : Rat} (value : M.IsValue π V)
    (rewards : ∀ s, (1 - M.γ) * floor ≤ M.reward s (π s)) : ∀ s, floor ≤ V s :=
  policy_lower_bound value.stopped fun s => by
    have := rewards s
    simp only [policyBackup_eq, q, Dist.expect_const]; grind

end Verixrl.MDP
