import Verixrl.Checker.Options

/-! The checker, and the theorem that it is sound. -/

namespace Verixrl.Checker

variable {n : Nat}

structure Claim where
  name : String
  lower : Amount
  upper : Amount

structure Certificate (n : Nat) where
  model : Model n
  routes : Option (Benchmark n × List (Route n))
  answers : List (Answer n)
  claims : List Claim

def Certificate.facts (c : Certificate n) : List (Fact n) :=
  (c.routes.toList.flatMap fun (R, options) =>
    R.facts c.model ++ options.flatMap (·.facts c.model R)) ++ c.answers.flatMap (·.facts)

/-- What a claim of this name is about. -/
def Certificate.quantity (c : Certificate n) (name : String) : Option (Quantity n) :=
  (c.facts.find? (·.name == name)).map (·.quantity)

def Certificate.Witnessed (c : Certificate n) : Prop :=
  (∀ routes ∈ c.routes, routes.1.Valid c.model ∧ ∀ O ∈ routes.2, O.Valid c.model routes.1) ∧
    ∀ A ∈ c.answers, A.test c.model
deriving Decidable

def Claim.follows (claim : Claim) (facts : List (Fact n)) : Bool :=
  (facts.find? (·.name == claim.name)).any fun fact =>
    claim.lower.le fact.lower && fact.upper.le claim.upper

def check (c : Certificate n) : Bool :=
  c.Witnessed && let facts := c.facts; c.claims.all (·.follows facts)

theorem Certificate.Witnessed.sound {c : Certificate n} (test : c.Witnessed) :
    ∀ fact ∈ c.facts, fact.Holds c.model := by
  simp only [facts, List.forall_mem_append, List.forall_mem_flatMap, Option.mem_toList]
  exact ⟨fun routes mem =>
    have ⟨benchmark, options⟩ := test.1 routes mem
    ⟨benchmark.sound, fun O mem => (options O mem).sound benchmark⟩,
    fun A mem => Answer.test_sound (test.2 A mem)⟩

/-- If the checker accepts a certificate, each of its claims holds of its model. -/
theorem check_sound {c : Certificate n} (accepted : check c) :
    ∀ claim ∈ c.claims, ∃ quantity, c.quantity claim.name = some quantity ∧
      c.model.Satisfies quantity claim.lower claim.upper := by
  simp only [check, Claim.follows, Bool.and_eq_true, decide_eq_true_eq, List.all_eq_true,
    Option.any_eq_true] at accepted
  intro claim mem
  obtain ⟨fact, found, lower, upper⟩ := accepted.2 claim mem
  obtain ⟨some, within⟩ := accepted.1.sound fact (List.mem_of_find?_eq_some found)
  exact ⟨fact.quantity, by simp [Certificate.quantity, found], some, fun x has =>
    ⟨Amount.le_trans lower (within x has).1, Amount.le_trans (within x has).2 upper⟩⟩

end Verixrl.Checker
