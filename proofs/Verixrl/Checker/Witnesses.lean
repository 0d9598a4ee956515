import Verixrl.Checker.Search
import Verixrl.Existence

/-! The tests that every claim comes down to, each with what it proves. A test is a decidable
proposition, so the program that runs it is the statement itself. -/

namespace Verixrl.Checker

variable {n : Nat}

/-- A loop over the states. The standard instance recurses as deep as there are states. -/
instance (priority := high) {p : Fin n → Prop} [DecidablePred p] : Decidable (∀ s, p s) :=
  decidable_of_iff ((List.finRange n).all (p ·)) (by simp)

-- A quantifier over a list of states must loop over that list only.
attribute [instance high + 1] List.decidableBAll List.decidableBEx

abbrev Allowed (n : Nat) := Fin n → List (Choice n)

abbrev only (π : Policy n) : Allowed n := fun s => [π s]

def Choice.q (a : Choice n) (γ : Rat) (V : Fin n → Rat) : Rat := a.reward + γ * a.next.expect V

structure Bounds (n : Nat) where
  lower : Fin n → Rat
  upper : Fin n → Rat

namespace Bounds

def exactly (V : Fin n → Rat) : Bounds n := ⟨V, V⟩

/-- These bounds on `live`, and the others elsewhere. -/
def on (B : Bounds n) (live : States n) (around : Bounds n) : Bounds n :=
  ⟨fun s => if live s then B.lower s else around.lower s,
    fun s => if live s then B.upper s else around.upper s⟩

abbrev Hold (B : Bounds n) (V : Fin n → Rat) : Prop := ∀ s, B.lower s ≤ V s ∧ V s ≤ B.upper s

end Bounds

/-- A policy, as the place of its choice in each state, with bounds. -/
structure Witness (n : Nat) extends Bounds n where
  pick : Fin n → Nat

def Model.chosen (M : Model n) (pick : Fin n → Nat) : Policy n :=
  fun s => (M.choices s).getD (pick s) ((M.choices s).head (M.nonempty s))

theorem Model.chosen_mem (M : Model n) (pick : Fin n → Nat) (s : Fin n) :
    M.chosen pick s ∈ M.choices s := by
  have := List.head_mem (M.nonempty s)
  grind [chosen]

def Sub (γ : Rat) (allowed : Allowed n) (live : States n) (L : Fin n → Rat) : Prop :=
  ∀ s, live s → ∀ a ∈ allowed s, L s ≤ a.q γ L
deriving Decidable

def Super (γ : Rat) (allowed : Allowed n) (live : States n) (U : Fin n → Rat) : Prop :=
  ∀ s, live s → ∀ a ∈ allowed s, a.q γ U ≤ U s
deriving Decidable

def Ranked (allowed : Allowed n) (live : States n) (rank : Array Nat) : Prop :=
  ∀ s, live s → ∀ a ∈ allowed s, ∃ t ∈ a.next.support, live t = false ∨ rank[t.1]! < rank[s.1]!
deriving Decidable

/-- The live states hold no end component: they are left, whatever is chosen. -/
def Left (allowed : Allowed n) (live : States n) : Prop :=
  Ranked allowed live (search allowed live (!live ·) true)
deriving Decidable

def ChanceSub (allowed : Allowed n) (live : States n) (L : Fin n → Rat) : Prop :=
  (∀ s, live s → ∀ a ∈ allowed s, L s ≤ a.next.expect L) ∧ Left allowed fun s => live s && 0 < L s
deriving Decidable

def ChanceSuper (allowed : Allowed n) (live : States n) (U : Fin n → Rat) : Prop :=
  ∀ s, live s → 0 ≤ U s ∧ ∀ a ∈ allowed s, a.next.expect U ≤ U s
deriving Decidable

/-- The bounds hold from the value of `π` up to the best over `allowed`. -/
def Model.Encloses (M : Model n) (π : Policy n) (allowed : Allowed n) (live : States n)
    (B : Bounds n) : Prop :=
  Sub M.γ (only π) live B.lower ∧ Super M.γ allowed live B.upper
deriving Decidable

def EnclosesChance (π : Policy n) (live : States n) (B : Bounds n) : Prop :=
  ChanceSub (only π) live B.lower ∧ ChanceSuper (only π) live B.upper
deriving Decidable

variable {M : Model n} {allowed : Allowed n} {π : Policy n} {live : States n} {B around : Bounds n}
  {L U V p pay : Fin n → Rat}

theorem Sub.sound {K : Fin n → Prop} (sub : Sub M.γ allowed live L)
    (step : ∀ s, K s → L s ≤ V s ∨
      live s ∧ ∃ a ∈ allowed s, (∀ t ∈ a.next.support, K t) ∧ a.q M.γ V ≤ V s) :
    ∀ s, K s → L s ≤ V s :=
  discounted_le M.γ_nonneg M.γ_lt_one fun s hs => (step s hs).imp_right
    fun ⟨s_live, a, mem, closed, le⟩ => ⟨a.next, closed, by
      have := sub s s_live a mem; simp only [Choice.q] at *; clear step; grind⟩

theorem Super.sound {K : Fin n → Prop} (super : Super M.γ allowed live U)
    (step : ∀ s, K s → V s ≤ U s ∨
      live s ∧ ∃ a ∈ allowed s, (∀ t ∈ a.next.support, K t) ∧ V s ≤ a.q M.γ V) :
    ∀ s, K s → V s ≤ U s :=
  discounted_le M.γ_nonneg M.γ_lt_one fun s hs => (step s hs).imp_right
    fun ⟨s_live, a, mem, closed, le⟩ => ⟨a.next, closed, by
      have := super s s_live a mem; simp only [Choice.q] at *; clear step; grind⟩

theorem Model.Encloses.sound (test : M.Encloses π allowed live B)
    (outside : ∀ s, live s = false → B.lower s ≤ V s ∧ V s ≤ B.upper s)
    (inside : ∀ s, live s → (π s).q M.γ V ≤ V s ∧ ∃ a ∈ allowed s, V s ≤ a.q M.γ V) : B.Hold V :=
  fun s => ⟨
    test.1.sound (K := fun _ => True) (fun s _ => by
      cases h : live s
      · exact .inl (outside s h).1
      · exact .inr ⟨rfl, π s, by simp, by simp, (inside s h).1⟩) s trivial,
    test.2.sound (K := fun _ => True) (fun s _ => by
      cases h : live s
      · exact .inl (outside s h).2
      · have ⟨a, mem, le⟩ := (inside s h).2
        exact .inr ⟨rfl, a, mem, by simp, le⟩) s trivial⟩

theorem Model.Encloses.value (test : M.Encloses π allowed live B) (mem : ∀ s, π s ∈ allowed s)
    (value : M.mdp.IsStoppedValue π live pay V)
    (outside : ∀ s, live s = false → B.lower s ≤ pay s ∧ pay s ≤ B.upper s) : B.Hold V := by
  have here : ∀ s, V s = if live s then (π s).q M.γ V else pay s := value
  exact test.sound (fun s h => by simpa [here s, h] using outside s h) fun s h =>
    ⟨by simp [here s, h], π s, mem s, by simp [here s, h]⟩

theorem Model.Encloses.optimum (test : M.Encloses π M.choices live B) (policy : M.mdp.IsPolicy π)
    (optimum : M.mdp.IsStoppedOptimum live pay V)
    (outside : ∀ s, live s = false → B.lower s ≤ pay s ∧ pay s ≤ B.upper s) : B.Hold V := by
  have here : ∀ s, V s = if live s then maxOver (·.q M.γ V) (M.choices s) else pay s := optimum
  refine test.sound (fun s h => by simpa [here s, h] using outside s h) fun s h => ?_
  obtain ⟨a, mem, best⟩ := maxOver_attained (·.q M.γ V) (M.nonempty s)
  rw [here s, if_pos h]
  exact ⟨le_maxOver (·.q M.γ V) (policy s), a, mem, by simp [best]⟩

theorem Left.sound (test : Left allowed live) (mem : ∀ s, π s ∈ allowed s) :
    Transient 1 (π · |>.next) live :=
  transient_of_ranking (rank := fun s => ((search allowed live (!live ·) true)[s.1]! : Nat))
    fun s h =>
      have ⟨t, next, progress⟩ := test s h _ (mem s)
      ⟨t, next, progress.imp_right Rat.natCast_lt_natCast.2⟩

theorem ChanceSub.sound (test : ChanceSub allowed live L) (mem : ∀ s, π s ∈ allowed s)
    (chance : IsChanceOn (π · |>.next) live p) (outside : ∀ s, live s = false → L s ≤ p s) :
    ∀ s, L s ≤ p s :=
  chance.lower_bound outside (fun s h => test.1 s h _ (mem s)) (test.2.sound mem)

theorem ChanceSuper.sound (test : ChanceSuper allowed live U) (mem : ∀ s, π s ∈ allowed s)
    (chance : IsChanceOn (π · |>.next) live p) (outside : ∀ s, live s = false → p s ≤ U s) :
    ∀ s, p s ≤ U s :=
  chance.upper_bound outside fun s h => ⟨(test s h).1, (test s h).2 _ (mem s)⟩

theorem EnclosesChance.sound (test : EnclosesChance π live (B.on live around))
    (chance : IsChanceOn (π · |>.next) live p)
    (outside : ∀ s, live s = false → around.lower s ≤ p s ∧ p s ≤ around.upper s) :
    (B.on live around).Hold p := fun s =>
  ⟨test.1.sound (by simp) chance (fun s h => by simp [Bounds.on, h, outside]) s,
    test.2.sound (by simp) chance (fun s h => by simp [Bounds.on, h, outside]) s⟩

/-- A quantity with the interval that its witness gives. -/
structure Fact (n : Nat) where
  name : String
  quantity : Quantity n
  lower : Amount
  upper : Amount

abbrev Fact.Holds (fact : Fact n) (M : Model n) : Prop :=
  M.Satisfies fact.quantity fact.lower fact.upper

@[simp] theorem Amount.finite_le {x y : Rat} : (finite x).le (finite y) ↔ x ≤ y := by simp [le]

theorem Amount.le_trans {x y z : Amount} (first : x.le y) (second : y.le z) : x.le z := by
  cases x <;> cases y <;> cases z <;> grind [le]

theorem Amount.le_total (x y : Amount) : x.le y ∨ y.le x := by
  cases x <;> cases y <;> grind [le]

end Verixrl.Checker
