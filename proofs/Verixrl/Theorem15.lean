import Verixrl.Comparison
import Verixrl.LocalProblem
import Verixrl.Reachability

/-! Theorem 15 and its tighter form: a high local value forces a high success probability. -/

namespace Verixrl

variable {S A : Type}

/-- No run of the chain succeeds from `s` in fewer than `τ` steps. -/
def NeedsSteps (P : S → Dist S) (C : Corridor S) (τ : Nat) (s : S) : Prop :=
  ∀ n, SuccessPath P C.interior C.terminal n s → τ ≤ n

/-- Any distance that is 0 on the terminal set and falls by at most 1 a step is a valid `τ`: the
Manhattan distance on a grid, or the shortest path inside the corridor. -/
theorem needsSteps_of_distance {P : S → Dist S} {C : Corridor S} (distance : S → Nat)
    (zero : ∀ t, C.terminal t → distance t = 0)
    (slow : ∀ t, C.interior t → ∀ u ∈ (P t).support, C.interior u ∨ C.terminal u →
      distance t ≤ distance u + 1) (s : S) : NeedsSteps P C (distance s) s := by
  intro n path
  induction path with
  | arrived _ terminal => simp [zero _ terminal]
  | step inside next rest ih =>
    have := slow _ inside _ next (by cases rest <;> simp [*])
    omega

theorem div_le_of_le_mul {a b p : Rat} (pos : 0 < b) (h : a ≤ b * p) : a / b ≤ p :=
  Rat.not_lt.1 fun lt => by have := (Rat.lt_div_iff pos).1 lt; grind

namespace MDP

abbrev IsSuccessProbability (M : MDP S A) (C : Corridor S) (π : S → A) (p : S → Rat) : Prop :=
  IsReachProbability (M.chain π) C.interior C.terminal p

variable [FiniteType S] {M : MDP S A} {C : Corridor S} {π : S → A} {V Vlocal p : S → Rat}
  {floor c top rmax : Rat} {τ : Nat} {s : S}

/-- Failing is worth at most `c`, and succeeding at most `bonus` more, discounted `τ` times. Each
bound below is a choice of `c` and `bonus`. -/
theorem local_value_le {bonus : Rat} (localValue : (M.localProblem C V floor).IsValue π Vlocal)
    (success : M.IsSuccessProbability C π p)
    (interior : ∀ t, C.interior t → M.reward t (π t) ≤ (1 - M.γ) * c)
    (outside : floor ≤ c) (terminal : ∀ t, C.terminal t → V t ≤ c + bonus) (nonneg : 0 ≤ bonus)
    (far : NeedsSteps (M.chain π) C τ s) : Vlocal s ≤ c + M.γ ^ τ * bonus * p s := by
  have value := absorb_value_iff.1 localValue
  clear localValue
  induction τ generalizing s with
  | zero =>
    rw [Rat.pow_zero, Rat.one_mul]
    refine policy_upper_bound (U := fun t => c + bonus * p t) value (fun t => ?_) s
    have := Rat.mul_le_mul_of_nonneg_right (Rat.le_of_lt M.γ_lt_one)
      (Rat.mul_nonneg nonneg (success.nonneg t))
    have := interior t; have := terminal t
    have step := success.solves t
    simp only [policyBackup, backup, reachStep, Corridor.payoff, Dist.expect_linear,
      Dist.expect_const] at step ⊢
    clear value interior terminal
    cases inside : C.interior t <;> cases arrived : C.terminal t <;>
      simp only [inside, arrived, Bool.false_eq_true, if_true, if_false] at step ⊢
    all_goals first | (rw [← step]; grind) | (rw [step]; grind)
  | succ τ ih =>
    have here := value s
    have step := success.solves s
    cases inside : C.interior s
    · have : C.terminal s = false := Bool.eq_false_iff.2 fun h => by
        have := far 0 (.arrived inside h); omega
      simp [policyBackup, backup, reachStep, Corridor.payoff, inside, this] at here step
      rw [here, step]; grind
    · have later := Rat.mul_le_mul_of_nonneg_left ((M.chain π s).expect_mono fun t ht =>
        ih (s := t) fun n path => by have := far _ (.step inside ht path); omega) M.γ_nonneg
      rw [Dist.expect_linear, Dist.expect_const] at later
      have := interior s inside
      simp only [policyBackup, backup, reachStep, inside, if_true] at here step
      rw [here, step, Rat.pow_succ]
      clear value interior terminal ih here step
      grind

/-- Theorem 15 for the rewards shifted by `-(1 - γ) * floor`. -/
theorem theorem15_with_floor (localValue : (M.localProblem C V floor).IsValue π Vlocal)
    (success : M.IsSuccessProbability C π p)
    (interior : ∀ t, C.interior t → M.reward t (π t) ≤ (1 - M.γ) * c) (outside : floor ≤ c)
    (terminal : ∀ t, C.terminal t → V t ≤ top) (far : NeedsSteps (M.chain π) C τ s)
    (γ_pos : 0 < M.γ) (above : floor < top) :
    (Vlocal s - c) / (M.γ ^ τ * (top - floor)) ≤ p s := by
  have := local_value_le (bonus := top - floor) localValue success interior outside
    (fun t h => by have := terminal t h; grind) (by grind) far
  exact div_le_of_le_mul (Rat.mul_pos (Rat.pow_pos γ_pos) (by grind)) (by grind)

/-- Theorem 15 as the paper has it, for any local policy, optimal or not. -/
theorem theorem15 (localValue : (M.localProblem C V 0).IsValue π Vlocal)
    (success : M.IsSuccessProbability C π p)
    (interior : ∀ t, C.interior t → M.reward t (π t) ≤ rmax) (nonneg : 0 ≤ rmax)
    (terminal : ∀ t, C.terminal t → V t ≤ top) (far : NeedsSteps (M.chain π) C τ s)
    (γ_pos : 0 < M.γ) (top_pos : 0 < top) :
    (Vlocal s - rmax / (1 - M.γ)) / (M.γ ^ τ * top) ≤ p s := by
  have gap : 0 < 1 - M.γ := by have := M.γ_lt_one; grind
  have cancel : (1 - M.γ) * (rmax / (1 - M.γ)) = rmax := by grind
  have := theorem15_with_floor (c := rmax / (1 - M.γ)) localValue success
    (by rwa [cancel]) (Rat.not_lt.1 fun lt => by have := (Rat.div_lt_iff gap).1 lt; grind)
    terminal far γ_pos top_pos
  rwa [show top - 0 = top by grind] at this

/-- A run that succeeds stops earning interior rewards, so it gains only `top - c` over failing. -/
theorem tighter_bound (localValue : (M.localProblem C V floor).IsValue π Vlocal)
    (success : M.IsSuccessProbability C π p)
    (interior : ∀ t, C.interior t → M.reward t (π t) ≤ (1 - M.γ) * c) (outside : floor ≤ c)
    (terminal : ∀ t, C.terminal t → V t ≤ top) (far : NeedsSteps (M.chain π) C τ s)
    (γ_pos : 0 < M.γ) (above : c < top) :
    (Vlocal s - c) / (M.γ ^ τ * (top - c)) ≤ p s := by
  have := local_value_le (bonus := top - c) localValue success interior outside
    (fun t h => by have := terminal t h; grind) (by grind) far
  exact div_le_of_le_mul (Rat.mul_pos (Rat.pow_pos γ_pos) (by grind)) (by grind)

end MDP

/-- Whenever Theorem 15 says anything and `floor < c`, the tighter bound says strictly more. At
`floor = c` the two are the same expression. -/
theorem tighter_bound_is_tighter {γ v floor c top : Rat} (τ : Nat) (γ_pos : 0 < γ)
    (pays : floor < c) (above : c < top) (informative : c < v) :
    (v - c) / (γ ^ τ * (top - floor)) < (v - c) / (γ ^ τ * (top - c)) := by
  have power := Rat.pow_pos (n := τ) γ_pos
  generalize γ ^ τ = g at *
  have small : 0 < g * (top - c) := Rat.mul_pos power (by grind)
  have larger : g * (top - c) < g * (top - floor) := Rat.mul_lt_mul_of_pos_left (by grind) power
  have pos : 0 < (v - c) / (g * (top - c)) := (Rat.lt_div_iff small).2 (by grind)
  have scaled := Rat.mul_lt_mul_of_pos_left larger pos
  rw [Rat.div_mul_cancel (Rat.ne_of_gt small)] at scaled
  exact (Rat.div_lt_iff (by grind)).2 scaled

end Verixrl
