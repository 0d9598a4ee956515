import Verixrl.Evaluation

/-! A solution of the Bellman equation is the limit of the expected `n`-step returns. -/

namespace Verixrl

variable {S : Type}

def ConvergesTo (x : Nat → Rat) (limit : Rat) : Prop :=
  ∀ ε : Rat, 0 < ε → ∃ N, ∀ n, N ≤ n → limit - ε ≤ x n ∧ x n ≤ limit + ε

/-- The expected discounted return of the first `n` states visited, with the payoff if the chain
stops at one of them. -/
def returnWithin (γ : Rat) (P : S → Dist S) (r : S → Rat) (live : S → Bool) (pay : S → Rat) :
    Nat → S → Rat
  | 0 => fun _ => 0
  | n + 1 => backup γ P r live pay (returnWithin γ P r live pay n)

variable {γ : Rat} {P : S → Dist S} {r pay V : S → Rat} {live : S → Bool}

theorem eventually_le_of_mul_le {x : Nat → Rat} {bound ε : Rat} (h : ∀ n : Nat, n * x n ≤ bound)
    (pos : 0 < ε) : ∃ N, ∀ n, N ≤ n → x n ≤ ε := by
  refine ⟨(bound / ε).ceil.toNat + 1, fun n hn => ?_⟩
  have large : ((bound / ε).ceil : Rat) < ((n : Int) : Rat) := Rat.intCast_lt_intCast.2 (by omega)
  rw [Rat.intCast_natCast] at large
  have : bound / ε ≤ (bound / ε).ceil := Rat.le_ceil
  have : bound < n * ε := (Rat.div_lt_iff pos).1 (by grind)
  have : ε ≤ x n → n * ε ≤ n * x n := (Rat.mul_le_mul_of_nonneg_left · Rat.natCast_nonneg)
  have := h n
  grind

/-- An error that is only ever passed back along the chain dies out: `n` times the error stays
below the value of collecting its initial bound at every step. -/
theorem Transient.error_vanishes [FiniteType S] (transient : Transient γ P live)
    (nonneg : 0 ≤ γ) (le_one : γ ≤ 1) (e : Nat → S → Rat)
    (step : ∀ n s, e (n + 1) s ≤ 0 ∨ (live s ∧ e (n + 1) s ≤ γ * (P s).expect (e n)))
    (s : S) {ε : Rat} (pos : 0 < ε) : ∃ N, ∀ n, N ≤ n → e n s ≤ ε := by
  obtain ⟨B, B_nonneg, start⟩ : ∃ B, 0 ≤ B ∧ ∀ t, e 0 t ≤ B := by
    obtain ⟨m, top⟩ := exists_max (e 0) s
    exact ⟨max 0 (e 0 m), by grind, fun t => by have := top t; grind⟩
  have bounded : ∀ n t, e n t ≤ B := by
    intro n
    induction n with
    | zero => exact start
    | succ n ih =>
      intro t
      have := Rat.mul_le_mul_of_nonneg_left ((P t).expect_le fun u _ => ih u) nonneg
      have := Rat.mul_le_mul_of_nonneg_right le_one B_nonneg
      have := step n t
      grind
  obtain ⟨W, hW⟩ := transient.value_exists (fun _ => B) (fun _ => 0)
  have W_nonneg : ∀ t, 0 ≤ W t := transient.lower_bound hW fun t => by
    simp only [backup, Dist.expect_const]; grind
  have rate : ∀ (n : Nat) t, n * e n t ≤ W t := by
    intro n
    induction n with
    | zero => simpa using W_nonneg
    | succ n ih =>
      intro t
      rcases step n t with gone | ⟨t_live, passed⟩
      · have := Rat.mul_le_mul_of_nonneg_left gone (Rat.natCast_nonneg (a := n + 1))
        have := W_nonneg t
        grind
      · have later := Rat.mul_le_mul_of_nonneg_left ((P t).expect_mono fun u _ => ih u) nonneg
        rw [Dist.expect_scale] at later
        have := Rat.mul_le_mul_of_nonneg_left passed (Rat.natCast_nonneg (a := n))
        have := bounded (n + 1) t
        have here := hW t
        simp only [backup, t_live, if_true] at here
        rw [Rat.natCast_add]
        clear step ih hW bounded
        grind
  exact eventually_le_of_mul_le (rate · s) pos

theorem Transient.return_converges [FiniteType S] (transient : Transient γ P live)
    (nonneg : 0 ≤ γ) (le_one : γ ≤ 1) (value : IsChainValue γ P r live pay V) (s : S) :
    ConvergesTo (fun n => returnWithin γ P r live pay n s) (V s) := by
  intro ε pos
  obtain ⟨N₁, below⟩ := transient.error_vanishes nonneg le_one
    (fun n t => V t - returnWithin γ P r live pay n t)
    (fun n t => by have := value t; rw [Dist.expect_sub, returnWithin]; grind [backup]) s pos
  obtain ⟨N₂, above⟩ := transient.error_vanishes nonneg le_one
    (fun n t => returnWithin γ P r live pay n t - V t)
    (fun n t => by have := value t; rw [Dist.expect_sub, returnWithin]; grind [backup]) s pos
  refine ⟨N₁ + N₂, fun n hn => ?_⟩
  have := below n (by omega)
  have := above n (by omega)
  grind

end Verixrl
