import Verixrl.Finite
import Verixrl.Distribution

/-! The maximum principle, and three witnesses for it: a discount, a ranking, expected steps. -/

namespace Verixrl

variable {S : Type} {γ : Rat} {P : S → Dist S} {live : S → Bool}

/-- Nothing positive can sustain itself on the live states of the chain `P`. Discounted and
undiscounted results share their proofs because both use only this property. -/
def Transient (γ : Rat) (P : S → Dist S) (live : S → Bool) : Prop :=
  ∀ D : S → Rat, (∀ s, D s ≤ 0 ∨ (live s ∧ D s ≤ γ * (P s).expect D)) → ∀ s, D s ≤ 0

/-- Each live state may step out of the live set, or to a lower rank. -/
abbrev IsRanking (P : S → Dist S) (live : S → Bool) (rank : S → Rat) : Prop :=
  ∀ s, live s → ∃ t ∈ (P s).support, live t = false ∨ rank t < rank s

/-- `steps` falls by at least one on average at each live state. -/
abbrev IsStepBound (P : S → Dist S) (live : S → Bool) (steps : S → Rat) : Prop :=
  ∀ s, live s → 1 + (P s).expect steps ≤ steps s

theorem transient_of_discount [FiniteType S] (nonneg : 0 ≤ γ) (lt_one : γ < 1) :
    Transient γ P live := by
  intro D h s
  obtain ⟨m, top⟩ := exists_max D s
  have := Rat.mul_le_mul_of_nonneg_left ((P m).expect_le fun t _ => top t) nonneg
  have : 0 < D m → γ * D m < 1 * D m := Rat.mul_lt_mul_of_pos_right lt_one
  have := h m
  have := top s
  grind

theorem transient_of_ranking [FiniteType S] {rank : S → Rat} (ranking : IsRanking P live rank) :
    Transient 1 P live := by
  intro D h s
  obtain ⟨m, top⟩ := exists_max D s
  apply Classical.byContradiction
  intro positive
  have := top s
  -- A positive maximum spreads to every successor, so it cannot have a lowest rank.
  obtain ⟨x, at_top, lowest⟩ := exists_max_where (fun t => -rank t) (fun t => D t = D m) rfl
  have ⟨x_live, x_le⟩ : live x ∧ D m ≤ (P x).expect D := by have := h x; grind
  obtain ⟨t, ht, progress⟩ := ranking x x_live
  have t_top := (P x).eq_of_le_expect top x_le ht
  have := lowest t t_top
  have := h t
  grind

theorem IsStepBound.isRanking {steps : S → Rat} (h : IsStepBound P live steps) :
    IsRanking P live steps := by
  intro s hs
  apply Classical.byContradiction
  intro stuck
  have : steps s ≤ (P s).expect steps := (P s).le_expect (by grind)
  have := h s hs
  grind

end Verixrl
