import Verixrl.Theorem15

/-! The two changes of reward under which Theorem 15 is applied: a reward on arrival moves into the
terminal state, and negative rewards are all raised by one amount. -/

namespace Verixrl.MDP

variable {S A : Type} {M : MDP S A} {C : Corridor S} {π : S → A} {V Vlocal p shift : S → Rat}
  {floor c top : Rat} {τ : Nat} {s : S}

/-- Each step pays less by the discounted `shift` of the state that it enters. -/
def deferring (M : MDP S A) (shift : S → Rat) : MDP S A :=
  { M with reward := fun s a => M.reward s a - M.γ * (M.next s a).expect shift }

/-- Moving reward from the steps into terminal states to those states changes no other value. -/
theorem deferring_local_value (localValue : (M.localProblem C V floor).IsValue π Vlocal)
    (only : ∀ t, C.terminal t = false → shift t = 0) :
    ((M.deferring shift).localProblem C (fun t => V t + shift t) floor).IsValue π
      fun t => Vlocal t + shift t :=
  absorb_value_iff.2 fun t => by
    have here := absorb_value_iff.1 localValue t
    have sum := (M.next t (π t)).expect_linear Vlocal shift 1
    have := only t; have := C.disjoint t
    simp only [Rat.one_mul] at sum
    simp only [policyBackup_eq, q, deferring, Corridor.payoff, sum] at here ⊢
    clear localValue only
    grind

/-- Every step pays `(1 - γ) * k` more. -/
def raising (M : MDP S A) (k : Rat) : MDP S A :=
  { M with reward := fun s a => M.reward s a + (1 - M.γ) * k }

/-- With `k = -floor` this is the paper's local problem, whose rewards are not negative. -/
theorem raising_local_value (localValue : (M.localProblem C V floor).IsValue π Vlocal) (k : Rat) :
    ((M.raising k).localProblem C (fun t => V t + k) (floor + k)).IsValue π fun t => Vlocal t + k :=
  absorb_value_iff.2 fun t => by
    have here := absorb_value_iff.1 localValue t
    have sum := (M.next t (π t)).expect_linear Vlocal (fun _ => k) 1
    simp only [Rat.one_mul, Dist.expect_const] at sum
    simp only [policyBackup_eq, q, raising, Corridor.payoff, sum] at here ⊢
    clear localValue
    grind

variable [FiniteType S]

/-- Both bounds as verixrl prints them, for a start that is drawn at random. `base` is `floor` for
Theorem 15 and `c` for the tighter bound. -/
theorem theorem15_as_printed {base : Rat} {start : Dist S}
    (localValue : (M.localProblem C V floor).IsValue π Vlocal)
    (success : M.IsSuccessProbability C π p) (only : ∀ t, C.terminal t = false → shift t = 0)
    (interior : ∀ t, C.interior t →
      M.reward t (π t) - M.γ * (M.next t (π t)).expect shift ≤ (1 - M.γ) * c)
    (outside : floor ≤ c) (terminal : ∀ t, C.terminal t → V t + shift t ≤ top)
    (far : ∀ s ∈ start.support, C.interior s ∧ NeedsSteps (M.chain π) C τ s)
    (γ_pos : 0 < M.γ) (low : base ≤ c) (above : base < top) :
    (start.expect Vlocal - c) / (M.γ ^ τ * (top - base)) ≤ start.expect p := by
  have each : ∀ s ∈ start.support, Vlocal s ≤ c + M.γ ^ τ * (top - base) * p s := fun s hs => by
    have bound : Vlocal s + shift s ≤ c + M.γ ^ τ * (top - base) * p s :=
      local_value_le (M := M.deferring shift) (deferring_local_value localValue only) success
        interior outside (fun t h => by have := terminal t h; grind) (by grind) (far s hs).2
    rwa [only s (by have := C.disjoint s; have := (far s hs).1; grind), Rat.add_zero] at bound
  have mean := start.expect_mono each
  rw [Dist.expect_linear, Dist.expect_const] at mean
  exact div_le_of_le_mul (Rat.mul_pos (Rat.pow_pos γ_pos) (by grind)) (by grind)

end Verixrl.MDP
