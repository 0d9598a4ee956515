import Verixrl.Transience

/-! The value of a Markov chain that earns `r` on live states and stops with `pay` elsewhere:
comparison, uniqueness and existence. Any stationary policy, randomised or not, gives such a chain.
-/

namespace Verixrl

variable {S : Type}

/-- The Bellman operator of a stopped chain. -/
def backup (γ : Rat) (P : S → Dist S) (r : S → Rat) (live : S → Bool) (pay V : S → Rat)
    (s : S) : Rat :=
  if live s then r s + γ * (P s).expect V else pay s

abbrev IsChainValue (γ : Rat) (P : S → Dist S) (r : S → Rat) (live : S → Bool)
    (pay V : S → Rat) : Prop :=
  ∀ s, V s = backup γ P r live pay V s

variable {γ : Rat} {P : S → Dist S} {r pay L U V W : S → Rat} {live : S → Bool}

theorem Transient.comparison (transient : Transient γ P live)
    (sub : ∀ s, L s ≤ backup γ P r live pay L s) (super : ∀ s, backup γ P r live pay U s ≤ U s)
    (s : S) : L s ≤ U s := by
  have := transient (fun s => L s - U s) (fun s => by
    have := sub s; have := super s
    rw [Dist.expect_sub]; grind [backup]) s
  grind

theorem Transient.lower_bound (transient : Transient γ P live)
    (value : IsChainValue γ P r live pay V) (sub : ∀ s, L s ≤ backup γ P r live pay L s) :
    ∀ s, L s ≤ V s :=
  transient.comparison sub fun s => by rw [← value s]; exact Rat.le_refl

theorem Transient.upper_bound (transient : Transient γ P live)
    (value : IsChainValue γ P r live pay V) (super : ∀ s, backup γ P r live pay U s ≤ U s) :
    ∀ s, V s ≤ U s :=
  transient.comparison (fun s => by rw [← value s]; exact Rat.le_refl) super

theorem Transient.value_unique (transient : Transient γ P live)
    (hV : IsChainValue γ P r live pay V) (hW : IsChainValue γ P r live pay W) : V = W :=
  funext fun s => Rat.le_antisymm
    (transient.upper_bound hV (fun s => by rw [← hW s]; exact Rat.le_refl) s)
    (transient.upper_bound hW (fun s => by rw [← hV s]; exact Rat.le_refl) s)

/-- The rationals are not complete, so we cannot take a limit. We bring the live states in one at
a time, as Gaussian elimination does; transience keeps each pivot away from zero. -/
theorem Transient.value_exists [FiniteType S] (transient : Transient γ P live) (r pay : S → Rat) :
    ∃ V, IsChainValue γ P r live pay V := by
  classical
  have onList : ∀ (l : List S) (r pay : S → Rat), ∃ V : S → Rat,
      ∀ s, V s = if s ∈ l ∧ live s then r s + γ * (P s).expect V else pay s := by
    intro l
    induction l with
    | nil => exact fun _ pay => ⟨pay, by simp⟩
    | cons x l ih =>
      intro r pay
      obtain ⟨V, hV⟩ := ih r pay
      by_cases new : x ∉ l ∧ live x
      · -- `H` is how the solution responds to one more unit of payoff at `x`.
        obtain ⟨H, hH⟩ := ih (fun _ => 0) (fun s => if s = x then 1 else 0)
        have Hx : H x = 1 := by have := hH x; grind
        have pivot : 1 - γ * (P x).expect H ≠ 0 := fun zero => by
          have := transient H (fun s => by have := hH s; grind) x
          grind
        obtain ⟨k, hk⟩ : ∃ k, k * (1 - γ * (P x).expect H) = r x + γ * (P x).expect V - V x :=
          ⟨_, Rat.div_mul_cancel pivot⟩
        refine ⟨fun s => V s + k * H s, fun s => ?_⟩
        rw [Dist.expect_linear]
        have hVs := hV s
        have hHs := hH s
        clear hV hH ih
        by_cases s = x <;> grind
      · exact ⟨V, fun s => by have := hV s; grind⟩
  obtain ⟨V, hV⟩ := onList FiniteType.all r pay
  exact ⟨V, fun s => by simpa [backup, FiniteType.mem_all] using hV s⟩

end Verixrl
