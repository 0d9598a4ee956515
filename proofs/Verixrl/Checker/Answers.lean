import Verixrl.Checker.Witnesses

/-! The least or the greatest probability, reward or discounted value. One bound is tested for
every choice, and the other for the witness's policy. -/

namespace Verixrl.Checker

variable {n : Nat}

structure Answer (n : Nat) extends Witness n where
  agent : Option (Policy n)
  objective : Objective n
  maximize : Bool
  /-- For a probability, the states that have bounds. The others get 0 and 1. -/
  known : States n
  /-- For a reward, positive where it is infinite. -/
  straying : Fin n → Nat
  /-- The name of each claim, and where its runs begin. -/
  starts : List (String × Dist (Fin n))

namespace Answer

def bounds (A : Answer n) : Bounds n :=
  match A.objective with
  | .chance live goal => A.on (fun s => live s && A.known s)
      ⟨fun s => if !live s && goal s then 1 else 0, fun s => if live s || goal s then 1 else 0⟩
  | .rewardUntil target => A.on (!target ·) (.exactly fun _ => 0)
  | .discounted => A.toBounds

def mean (A : Answer n) (V : Fin n → Rat) (start : Dist (Fin n)) : Amount :=
  match A.objective with
  | .rewardUntil _ =>
    if ∀ s ∈ start.support, A.straying s = 0 then .finite (start.expect V) else .infinite
  | _ => .finite (start.expect V)

def RewardSub (allowed : Allowed n) (target : States n) (straying : Fin n → Nat)
    (L : Fin n → Rat) : Prop :=
  (∀ s, 0 < straying s → target s = false ∧ ∀ a ∈ allowed s, Strays a.next straying s) ∧
  ∀ s, target s = false → straying s = 0 → ∀ a ∈ allowed s,
    (∀ t ∈ a.next.support, straying t = 0) → L s ≤ a.reward + a.next.expect L
deriving Decidable

def RewardSuper (allowed : Allowed n) (target : States n) (straying : Fin n → Nat)
    (U : Fin n → Rat) : Prop :=
  Left allowed (fun s => !target s && straying s == 0) ∧
  ∀ s, target s = false → straying s = 0 → ∀ a ∈ allowed s,
    (∀ t ∈ a.next.support, straying t = 0) ∧ a.reward + a.next.expect U ≤ U s
deriving Decidable

def testLower (A : Answer n) (γ : Rat) (allowed : Allowed n) : Bool :=
  match A.objective with
  | .chance live _ => ChanceSub allowed (fun s => live s && A.known s) A.bounds.lower
  | .rewardUntil target => RewardSub allowed target A.straying A.bounds.lower
  | .discounted => Sub γ allowed (fun _ => true) A.bounds.lower

def testUpper (A : Answer n) (γ : Rat) (allowed : Allowed n) : Bool :=
  match A.objective with
  | .chance live _ => ChanceSuper allowed (fun s => live s && A.known s) A.bounds.upper
  | .rewardUntil target => RewardSuper allowed target A.straying A.bounds.upper
  | .discounted => Super γ allowed (fun _ => true) A.bounds.upper

def test (A : Answer n) (M : Model n) : Bool :=
  let M := M.under A.agent
  let own := only (M.chosen A.pick)
  A.testLower M.γ (if A.maximize then own else M.choices) &&
    A.testUpper M.γ (if A.maximize then M.choices else own)

def facts (A : Answer n) : List (Fact n) :=
  A.starts.map fun (name, start) => ⟨name, .best A.agent A.objective A.maximize start,
    A.mean A.bounds.lower start, A.mean A.bounds.upper start⟩

variable {A : Answer n} {M : Model n} {allowed : Allowed n} {π : Policy n} {start : Dist (Fin n)}
  {x y : Amount}

theorem testLower_sound (test : A.testLower M.γ allowed) (mem : ∀ s, π s ∈ allowed s)
    (achieves : M.Achieves π start A.objective x) : (A.mean A.bounds.lower start).le x := by
  generalize kind : A.objective = objective at achieves
  cases achieves <;> simp only [testLower, kind, decide_eq_true_eq] at test <;>
    simp only [mean, kind, Amount.finite_le]
  case chance live goal p reach =>
    refine start.expect_mono fun s _ =>
      test.sound mem (chanceOn_of_reach reach (by grind)) (fun s h => ?_) s
    have := reach.nonneg s; have := reach.solves s
    simp only [bounds, kind, Bounds.on, h]
    clear test
    grind [reachStep]
  case rewardUntil target p V reward =>
    have zero : ∀ s, p s = 1 → A.straying s = 0 := fun s => rank_zero_of_sure reward.reach
      fun s h => ⟨(test.1 s h).1, (test.1 s h).2 _ (mem s)⟩
    by_cases sure : ∀ s ∈ start.support, p s = 1
    · rw [if_pos sure, if_pos fun s h => zero s (sure s h), Amount.finite_le]
      exact start.expect_mono fun s h => reward_lower_bound reward
        (fun s h => by simp [bounds, kind, Bounds.on, Bounds.exactly, h])
        (fun s live sure => test.2 s live (zero s sure) _ (mem s)
          fun t next => zero t (sure_closed reward.reach live sure next)) s (sure s h)
    · rw [if_neg sure]; split <;> rfl
  case discounted V value =>
    exact start.expect_mono fun s _ => test.sound (K := fun _ => True)
      (fun s _ => .inr ⟨rfl, π s, mem s, by simp, by rw [value s]; exact Rat.le_refl⟩) s trivial

theorem testUpper_sound (test : A.testUpper M.γ allowed) (mem : ∀ s, π s ∈ allowed s)
    (achieves : M.Achieves π start A.objective x) : x.le (A.mean A.bounds.upper start) := by
  generalize kind : A.objective = objective at achieves
  cases achieves <;> simp only [testUpper, kind, decide_eq_true_eq] at test <;>
    simp only [mean, kind, Amount.finite_le]
  case chance live goal p reach =>
    refine start.expect_mono fun s _ =>
      test.sound mem (chanceOn_of_reach reach (by grind)) (fun s h => ?_) s
    have := reach_le_one reach s; have := reach.solves s
    simp only [bounds, kind, Bounds.on, h]
    clear test
    grind [reachStep]
  case rewardUntil target p V reward =>
    have bound := reward_upper_bound (U := A.bounds.upper) (finite := (A.straying · == 0)) reward
      (test.1.sound mem) (fun s h => by simp [bounds, kind, Bounds.on, Bounds.exactly, h])
      fun s live zero => have h := test.2 s live (by simpa using zero) _ (mem s)
        ⟨fun t next => by simpa using h.1 t next, h.2⟩
    simp only [beq_iff_eq] at bound
    by_cases finite : ∀ s ∈ start.support, A.straying s = 0
    · rw [if_pos finite, if_pos fun s h => (bound s (finite s h)).1, Amount.finite_le]
      exact start.expect_mono fun s h => (bound s (finite s h)).2
    · rw [if_neg finite]; split <;> rfl
  case discounted V value =>
    exact start.expect_mono fun s _ => test.sound (K := fun _ => True)
      (fun s _ => .inr ⟨rfl, π s, mem s, by simp, by rw [value s]; exact Rat.le_refl⟩) s trivial

end Answer

namespace Model

variable {M : Model n} {π : Policy n} {start : Dist (Fin n)} {objective : Objective n}

theorem achieves_exists (M : Model n) (π : Policy n) (start : Dist (Fin n)) :
    ∀ objective, ∃ x, M.Achieves π start objective x
  | .chance live goal => have ⟨_, h⟩ := reach_exists (M.mdp.chain π) live goal; ⟨_, .chance h⟩
  | .rewardUntil target =>
    have ⟨_, _, h⟩ := reward_until_exists (M.mdp.chain π) (π · |>.reward) target
    ⟨_, .rewardUntil h⟩
  | .discounted => have ⟨_, h⟩ := M.mdp.value_exists π; ⟨_, .discounted h⟩

theorem Achieves.unique {x y : Amount} (first : M.Achieves π start objective x)
    (second : M.Achieves π start objective y) : x = y := by
  cases first <;> cases second
  case chance one _ other => rw [one.unique other]
  case rewardUntil one _ _ other =>
    cases one.reach.unique other.reach
    rw [(sure_transient one.reach).value_unique one.value other.value]
  case discounted one _ other => rw [MDP.policy_value_unique one.stopped other.stopped]

/-- There are finitely many policies, so one of them scores best. -/
theorem exists_best {X : Type} (M : Model n) (le : X → X → Prop) (scores : Policy n → X → Prop)
    (total : ∀ x y, le x y ∨ le y x) (trans : ∀ {x y z}, le x y → le y z → le x z)
    (unique : ∀ {π x y}, scores π x → scores π y → x = y) {x : X} (policy : M.mdp.IsPolicy π)
    (some : scores π x) : ∃ x, (∃ π, M.mdp.IsPolicy π ∧ scores π x) ∧
      ∀ π y, M.mdp.IsPolicy π → scores π y → le y x := by
  obtain ⟨all, covers⟩ := exists_list_of_selections M.choices π
  have onList : ∀ l : List (Policy n), ∃ x, (∃ π, M.mdp.IsPolicy π ∧ scores π x) ∧
      ∀ π ∈ l, ∀ y, M.mdp.IsPolicy π → scores π y → le y x := by
    intro l
    induction l with
    | nil => exact ⟨x, ⟨π, policy, some⟩, by simp⟩
    | cons σ l ih =>
      obtain ⟨x, attained, best⟩ := ih
      by_cases better : ∃ y, M.mdp.IsPolicy σ ∧ scores σ y ∧ ¬ le y x
      · obtain ⟨y, σ_policy, hy, gain⟩ := better
        exact ⟨y, ⟨σ, σ_policy, hy⟩, List.forall_mem_cons.2 ⟨
          fun z _ hz => unique hy hz ▸ (total y y).elim id id,
          fun π mem z policy hz => trans (best π mem z policy hz) ((total y x).resolve_left gain)⟩⟩
      · exact ⟨x, attained, List.forall_mem_cons.2 ⟨
          fun y policy hy => Classical.byContradiction fun gain => better ⟨y, policy, hy, gain⟩,
          best⟩⟩
  obtain ⟨x, attained, best⟩ := onList all
  exact ⟨x, attained, fun π y policy => best π (covers π policy) y policy⟩

end Model

theorem Answer.test_sound {A : Answer n} {M : Model n} (test : A.test M) :
    ∀ fact ∈ A.facts, fact.Holds M := by
  simp only [facts, List.forall_mem_map]
  intro (_, start) _
  simp only [Answer.test, Bool.and_eq_true] at test
  simp only [Fact.Holds, Model.Satisfies, Model.Has]
  generalize M.under A.agent = M at *
  obtain ⟨own, achieves⟩ := M.achieves_exists (M.chosen A.pick) start A.objective
  have policy : M.mdp.IsPolicy _ := M.chosen_mem A.pick
  cases direction : A.maximize <;> simp only [direction, Bool.false_eq_true, if_true, if_false]
    at test ⊢
  · exact ⟨M.exists_best (fun y x => x.le y) (M.Achieves · start A.objective)
        (fun x y => y.le_total x) (fun a b => Amount.le_trans b a) (·.unique) policy achieves,
      fun x ⟨⟨π, mem, attains⟩, best⟩ => ⟨testLower_sound test.1 mem attains,
        Amount.le_trans (best _ _ policy achieves) (testUpper_sound test.2 (by simp) achieves)⟩⟩
  · exact ⟨M.exists_best (·.le ·) (M.Achieves · start A.objective)
        Amount.le_total Amount.le_trans (·.unique) policy achieves,
      fun x ⟨⟨π, mem, attains⟩, best⟩ => ⟨
        Amount.le_trans (testLower_sound test.1 (by simp) achieves) (best _ _ policy achieves),
        testUpper_sound test.2 mem attains⟩⟩

end Verixrl.Checker
