import Verixrl.MDP

/-! Corridors and the local problem (Definition 12). -/

namespace Verixrl

variable {S A : Type}

structure Corridor (S : Type) where
  interior : S → Bool
  terminal : S → Bool
  disjoint : ∀ s, terminal s → interior s = false

/-- What leaving the interior is worth. The paper's floor is 0. -/
def Corridor.payoff (C : Corridor S) (V : S → Rat) (floor : Rat) (s : S) : Rat :=
  if C.terminal s then V s else floor

namespace MDP

/-- States outside `live` become absorbing and pay `pay` in instalments. -/
def absorb (M : MDP S A) (live : S → Bool) (pay : S → Rat) : MDP S A :=
  { M with
    next := fun s a => if live s then M.next s a else .certain s
    reward := fun s a => if live s then M.reward s a else (1 - M.γ) * pay s }

/-- Definition 12 when `floor = 0`. -/
def localProblem (M : MDP S A) (C : Corridor S) (V : S → Rat) (floor : Rat) : MDP S A :=
  M.absorb C.interior (C.payoff V floor)

variable {M : MDP S A} {π : S → A} {live : S → Bool} {pay V : S → Rat}

theorem absorb_q (s : S) (a : A) : (M.absorb live pay).q V s a =
    if live s then M.q V s a else (1 - M.γ) * pay s + M.γ * V s := by
  cases h : live s <;> simp [absorb, q, h]

theorem instalments_iff (M : MDP S A) (v payoff : Rat) :
    v = (1 - M.γ) * payoff + M.γ * v ↔ v = payoff := by
  have : 1 - M.γ ≠ 0 := by have := M.γ_lt_one; grind
  grind

/-- The paper's absorbing states and our stopping with a payoff give the same values. -/
theorem absorb_value_iff : (M.absorb live pay).IsValue π V ↔ M.IsStoppedValue π live pay V :=
  forall_congr' fun s => by
    rw [absorb_q, policyBackup_eq]
    split
    · rfl
    · exact M.instalments_iff ..

theorem absorb_optimal_iff : (M.absorb live pay).IsOptimalValue V ↔ M.IsStoppedOptimum live pay V :=
  forall_congr' fun s => by
    show V s = maxOver _ (M.actions s) ↔ _
    unfold optimalBackup
    split <;> rename_i h
    · rw [show (M.absorb live pay).q V s = M.q V s from funext fun a => by rw [absorb_q, if_pos h]]
    · obtain ⟨a, _, attained⟩ :=
        maxOver_attained ((M.absorb live pay).q V s) (M.actions_nonempty s)
      rw [← attained, absorb_q, if_neg h]
      exact M.instalments_iff ..

end MDP
end Verixrl
