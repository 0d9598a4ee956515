import Verixrl.Evaluation

/-! Markov decision processes and their Bellman operators. -/

namespace Verixrl

variable {S A : Type}

/-- The largest `f a` in a list. Only used on nonempty lists. -/
def maxOver (f : A → Rat) : List A → Rat
  | [] => 0
  | [a] => f a
  | a :: b :: rest => max (f a) (maxOver f (b :: rest))

theorem le_maxOver (f : A → Rat) {l : List A} {a : A} (h : a ∈ l) : f a ≤ maxOver f l := by
  fun_induction maxOver f l <;> grind

theorem maxOver_attained (f : A → Rat) {l : List A} (h : l ≠ []) : ∃ a ∈ l, f a = maxOver f l := by
  fun_induction maxOver f l <;> grind

/-- `next` and `reward` are total for convenience; only the listed actions count. -/
structure MDP (S A : Type) where
  actions : S → List A
  actions_nonempty : ∀ s, actions s ≠ []
  next : S → A → Dist S
  reward : S → A → Rat
  γ : Rat
  γ_nonneg : 0 ≤ γ
  γ_lt_one : γ < 1

namespace MDP

variable (M : MDP S A)

abbrev IsPolicy (π : S → A) : Prop := ∀ s, π s ∈ M.actions s

def chain (π : S → A) (s : S) : Dist S := M.next s (π s)

def q (V : S → Rat) (s : S) (a : A) : Rat := M.reward s a + M.γ * (M.next s a).expect V

/-- The operator of a fixed policy, stopped with `pay` outside `live`. -/
def policyBackup (π : S → A) (live : S → Bool) (pay : S → Rat) : (S → Rat) → S → Rat :=
  backup M.γ (M.chain π) (fun s => M.reward s (π s)) live pay

/-- The optimal operator, stopped with `pay` outside `live`. -/
def optimalBackup (live : S → Bool) (pay V : S → Rat) (s : S) : Rat :=
  if live s then maxOver (M.q V s) (M.actions s) else pay s

abbrev IsStoppedValue (π : S → A) (live : S → Bool) (pay V : S → Rat) : Prop :=
  ∀ s, V s = M.policyBackup π live pay V s

abbrev IsStoppedOptimum (live : S → Bool) (pay V : S → Rat) : Prop :=
  ∀ s, V s = M.optimalBackup live pay V s

abbrev IsValue (π : S → A) (V : S → Rat) : Prop := ∀ s, V s = M.q V s (π s)

abbrev IsOptimalValue (V : S → Rat) : Prop := ∀ s, V s = maxOver (M.q V s) (M.actions s)

/-- `V` is the optimal value and `π` attains it. -/
structure IsOptimal (π : S → A) (V : S → Rat) : Prop where
  policy : M.IsPolicy π
  value : M.IsValue π V
  optimal : M.IsOptimalValue V

theorem policyBackup_eq (π : S → A) (live : S → Bool) (pay V : S → Rat) (s : S) :
    M.policyBackup π live pay V s = if live s then M.q V s (π s) else pay s := rfl

theorem transient [FiniteType S] (π : S → A) (live : S → Bool) :
    Transient M.γ (M.chain π) live := transient_of_discount M.γ_nonneg M.γ_lt_one

theorem exists_greedy (score : S → A → Rat) :
    ∃ π, M.IsPolicy π ∧ ∀ s, score s (π s) = maxOver (score s) (M.actions s) :=
  have best s := maxOver_attained (score s) (M.actions_nonempty s)
  ⟨fun s => (best s).choose, fun s => (best s).choose_spec.1, fun s => (best s).choose_spec.2⟩

variable {M} {π : S → A} {V : S → Rat}

theorem IsValue.stopped (h : M.IsValue π V) : M.IsStoppedValue π (fun _ => true) (fun _ => 0) V := h

theorem IsOptimalValue.stopped (h : M.IsOptimalValue V) :
    M.IsStoppedOptimum (fun _ => true) (fun _ => 0) V := h

end MDP
end Verixrl
