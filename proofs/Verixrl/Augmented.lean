import Verixrl.Comparison
import Verixrl.LocalProblem
import Verixrl.Returns

/-! The model with a flag for "has left the interior", the alternative policy (Definition 13), and
Lemmas 16 to 18. -/

namespace Verixrl

variable {S A : Type}

instance [FiniteType S] : FiniteType (S × Bool) where
  all := FiniteType.all.flatMap fun s => [(s, false), (s, true)]
  mem_all := fun (s, left) => by cases left <;> simp [FiniteType.mem_all]

/-- Definition 13: follow `inside` until the flag is raised, and `after` from then on. -/
def alternative (inside after : S → A) (x : S × Bool) : A := if x.2 then after x.1 else inside x.1

/-- The flag as a function of the history. -/
def Corridor.hasLeft (C : Corridor S) (past : List S) (s : S) : Bool :=
  past.any (!C.interior ·) || !C.interior s

abbrev flagDown (x : S × Bool) : Bool := !x.2

namespace MDP

def augment (M : MDP S A) (C : Corridor S) : MDP (S × Bool) A where
  actions x := M.actions x.1
  actions_nonempty x := M.actions_nonempty x.1
  next x a := (M.next x.1 a).map fun t => (t, x.2 || !C.interior t)
  reward x a := M.reward x.1 a
  γ := M.γ
  γ_nonneg := M.γ_nonneg
  γ_lt_one := M.γ_lt_one

variable {M : MDP S A} {C : Corridor S} {π : S × Bool → A} {inside after : S → A}
  {V W pay : S × Bool → Rat} {Vafter : S → Rat}

theorem augment_q (x : S × Bool) (a : A) :
    (M.augment C).q V x a = M.q (fun t => V (t, x.2 || !C.interior t)) x.1 a := by
  simp [augment, q]

/-- Until it stops, the augmented model is the original one run with `inside`. -/
theorem project_stopped_value {pay₀ : S → Rat}
    (value : (M.augment C).IsStoppedValue (alternative inside after) flagDown pay V)
    (agree : ∀ s, C.interior s = false → pay (s, true) = pay₀ s) :
    M.IsStoppedValue inside C.interior pay₀ fun s => V (s, !C.interior s) := fun s => by
  have here := value (s, !C.interior s)
  rw [policyBackup_eq, augment_q] at here
  rw [policyBackup_eq]
  cases h : C.interior s <;> simpa [h, alternative, flagDown, agree] using here

variable [FiniteType S]

/-- Lemma 16: a policy's value in the augmented model is its expected return in the original
model, where it has to read the flag off the history. -/
theorem lemma16 (value : (M.augment C).IsValue π V) (past : List S) (s : S) :
    ConvergesTo (fun n => M.expectedReturn (fun past s => π (s, C.hasLeft past s)) n past s)
      (V (s, C.hasLeft past s)) := by
  have same : ∀ n past flagged s, M.expectedReturn (fun past s => π (s, C.hasLeft past s)) n past s
      = (M.augment C).expectedReturn (fun _ => π) n flagged (s, C.hasLeft past s) := by
    intro n
    induction n with
    | zero => intros; rfl
    | succ n ih =>
      intro past flagged s
      rw [expectedReturn, expectedReturn, augment_q]
      congr 1
      funext t
      rw [ih (s :: past) ((s, C.hasLeft past s) :: flagged)]
      simp [Corridor.hasLeft, Bool.or_comm]
  simp only [same _ past []]
  exact value_is_limit value [] _

theorem value_after_leaving (value : (M.augment C).IsValue (alternative inside after) V)
    (afterValue : M.IsValue after Vafter) (s : S) : V (s, true) = Vafter s := by
  have raised : M.IsValue after fun s => V (s, true) := fun s => by
    simpa [augment_q, alternative] using value (s, true)
  exact congrFun (policy_value_unique raised.stopped afterValue.stopped) s

/-- Lemma 17: absorbing each flagged state at its own value changes no value. -/
theorem lemma17 (value : (M.augment C).IsValue π V)
    (absorbed : ((M.augment C).absorb flagDown V).IsValue π W) : W = V :=
  policy_value_unique (absorb_value_iff.1 absorbed) fun x => by
    rw [policyBackup_eq, ← value x, ite_self]

/-- Lemma 18: paying less at the flagged states lowers the value. The paper pays 0 outside the
corridor, so it needs values that are not negative. -/
theorem lemma18 {lowered : S × Bool → Rat}
    (absorbed : ((M.augment C).absorb flagDown V).IsValue π W)
    (loweredValue : ((M.augment C).absorb flagDown pay).IsValue π lowered)
    (less : ∀ s, pay (s, true) ≤ V (s, true)) : ∀ x, lowered x ≤ W x :=
  policy_upper_bound (absorb_value_iff.1 loweredValue) fun (s, left) => by
    rw [absorb_value_iff.1 absorbed (s, left), policyBackup_eq, policyBackup_eq]
    cases left <;> simp [flagDown, less]

end MDP
end Verixrl
