import Verixrl.Convergence
import Verixrl.MDP

/-! Expected returns of policies that may read the whole history. These tie the Bellman equations
to the usual definition of value. -/

namespace Verixrl.MDP

variable {S A : Type}

/-- The expected discounted reward of the next `n` steps under `σ`, from `s` after the states
`past` (latest first). -/
def expectedReturn (M : MDP S A) (σ : List S → S → A) : Nat → List S → S → Rat
  | 0, _, _ => 0
  | n + 1, past, s => M.q (expectedReturn M σ n (s :: past)) s (σ past s)

variable {M : MDP S A} {π : S → A} {V : S → Rat} [FiniteType S]

theorem value_is_limit (value : M.IsValue π V) (past : List S) (s : S) :
    ConvergesTo (fun n => M.expectedReturn (fun _ => π) n past s) (V s) := by
  have same : ∀ n past, M.expectedReturn (fun _ => π) n past =
      returnWithin M.γ (M.chain π) (fun s => M.reward s (π s)) (fun _ => true) (fun _ => 0) n := by
    intro n
    induction n with
    | zero => intro _; rfl
    | succ n ih => intro _; funext s; rw [expectedReturn, ih]; rfl
  simp only [same]
  exact (M.transient π _).return_converges M.γ_nonneg (Rat.le_of_lt M.γ_lt_one) value.stopped s

/-- Memory does not help: no history-dependent policy earns more than the optimal value. -/
theorem return_le_optimal {σ : List S → S → A} (optimal : M.IsOptimalValue V)
    (allowed : ∀ past s, σ past s ∈ M.actions s) (past : List S) (s : S) {ε : Rat} (pos : 0 < ε) :
    ∃ N, ∀ n, N ≤ n → M.expectedReturn σ n past s ≤ V s + ε := by
  obtain ⟨m, lowest⟩ := exists_max (fun t => -V t) s
  have bound : ∀ n past t, M.expectedReturn σ n past t ≤ V t + M.γ ^ n * -V m := by
    intro n
    induction n with
    | zero => intro _ t; have := lowest t; grind [expectedReturn]
    | succ n ih =>
      intro past t
      have later := Rat.mul_le_mul_of_nonneg_left
        ((M.next t (σ past t)).expect_mono fun u _ => ih (t :: past) u) M.γ_nonneg
      rw [Dist.expect_linear, Dist.expect_const] at later
      have best := le_maxOver (M.q V t) (allowed past t)
      rw [← optimal t] at best
      simp only [expectedReturn, q, Rat.pow_succ] at best ⊢
      clear ih optimal
      grind
  obtain ⟨N, small⟩ := (M.transient (σ []) fun _ => true).error_vanishes M.γ_nonneg
    (Rat.le_of_lt M.γ_lt_one) (fun n _ => M.γ ^ n * -V m)
    (fun n t => by rw [Dist.expect_const, Rat.pow_succ]; grind) s pos
  exact ⟨N, fun n hn => by have := small n hn; have := bound n past s; grind⟩

end Verixrl.MDP
