import Verixrl.Checker.Answers
import Verixrl.Checker.Intervals

/-! What options are measured against: the optimal value, an agent's, and the baseline. -/

namespace Verixrl.Checker

variable {n : Nat}

structure Benchmark (n : Nat) where
  optimum : Witness n
  agent : Option (Policy n × Bounds n)
  /-- The chance of reaching a goal, under the agent or else the optimum's policy. -/
  arrival : Option (Bounds n)
  wandering : Option (Witness n)

/-- 0 where a goal can be avoided for ever, and elsewhere a rank that every choice may lower. -/
def Model.doom (M : Model n) : Array Nat := search M.choices (fun _ => true) M.goal true

def Model.Wanders (M : Model n) (doom : Array Nat) (W : Witness n) : Prop :=
  (∀ s, 0 < doom[s.1]! → M.goal s ∨ ∀ a ∈ M.choices s, ∃ t ∈ a.next.support,
    0 < doom[t.1]! ∧ doom[t.1]! < doom[s.1]!) ∧
  (∀ s ∈ M.start.support, doom[s.1]! = 0) ∧
  (∀ s, doom[s.1]! = 0 →
    M.goal s = false ∧ ∀ t ∈ (M.chosen W.pick s).next.support, doom[t.1]! = 0) ∧
  M.Encloses (M.chosen W.pick)
    (fun s => (M.choices s).filter (·.next.support.all (doom[·.1]! == 0)))
    (doom[·.1]! == 0) W.toBounds
deriving Decidable

namespace Benchmark

variable (R : Benchmark n) (M : Model n)

def policy : Option (Policy n) := R.agent.map (·.1)

def after : Policy n := R.policy.getD (M.chosen R.optimum.pick)

def bounds : Bounds n := (R.agent.map (·.2)).getD R.optimum.toBounds

def arriving (B : Bounds n) : Bounds n := B.on (!M.goal ·) (.exactly fun _ => 1)

def Valid : Prop :=
  M.Encloses (M.chosen R.optimum.pick) M.choices (fun _ => true) R.optimum.toBounds ∧
  (∀ agent ∈ R.agent, M.Encloses agent.1 (only agent.1) (fun _ => true) agent.2) ∧
  (∀ B ∈ R.arrival, EnclosesChance (R.after M) (!M.goal ·) (arriving M B)) ∧
  ∀ W ∈ R.wandering, M.Wanders M.doom W
deriving Decidable

def value : Interval n := R.bounds.mean M (.benchmark R.policy)

def baseline : Interval n :=
  match R.wandering with
  | some W => W.mean M .baseline
  | none => ⟨.constant M.floor, M.floor, M.floor⟩

def facts : List (Fact n) :=
  [(R.optimum.mean M (.benchmark none)).named "optimal value"] ++
    (if R.agent.isSome then [(R.value M).named "agent's value"] else []) ++
    (if R.wandering.isSome then [(R.baseline M).named "baseline"] else [])

end Benchmark

variable {R : Benchmark n} {M : Model n} {V : Fin n → Rat}

theorem Model.benchmark_exists (M : Model n) :
    ∀ agent, ∃ V after, M.IsBenchmark agent V ∧ M.mdp.IsValue after V
  | none => have ⟨π, V, h⟩ := M.mdp.optimal_exists; ⟨V, π, h.optimal, h.value⟩
  | some π => have ⟨V, h⟩ := M.mdp.value_exists π; ⟨V, π, h, h⟩

theorem Model.benchmark_holds {agent : Option (Policy n)} {B : Bounds n}
    (hold : ∀ {V}, M.IsBenchmark agent V → B.Hold V) : (B.mean M (.benchmark agent)).Holds M :=
  have ⟨V, _, h, _⟩ := M.benchmark_exists agent
  Bounds.mean_holds ⟨_, V, h, rfl⟩ fun _ ⟨V, h, same⟩ => ⟨V, same, fun s _ => hold h s⟩

theorem Model.Wanders.sound {doom : Array Nat} {W : Witness n} (test : M.Wanders doom W) :
    (W.mean M .baseline).Holds M := by
  obtain ⟨ranked, starts, closed, sub, super⟩ := test
  obtain ⟨V, value⟩ := M.mdp.value_exists (M.chosen W.pick)
  have own : M.IsWandering (M.start.expect V) :=
    ⟨_, V, (doom[·.1]! = 0), M.chosen_mem _, value, rfl, starts, closed⟩
  have lower : M.start.expect W.lower ≤ M.start.expect V := M.start.expect_mono fun s h =>
    sub.sound (K := (doom[·.1]! = 0)) (fun s h => .inr ⟨by simpa using h, M.chosen W.pick s,
      by simp, (closed s h).2, by rw [value s]; exact Rat.le_refl⟩) s (starts s h)
  have upper : ∀ x, M.IsWandering x → x ≤ M.start.expect W.upper := by
    rintro _ ⟨π, V, safe, policy, value, rfl, begins, stays⟩
    have spared : ∀ k s, safe s → doom[s.1]! ≤ k → doom[s.1]! = 0 := by
      intro k
      induction k with
      | zero => omega
      | succ k ih =>
        refine fun s h low => Classical.byContradiction fun doomed => ?_
        obtain ⟨t, next, _⟩ := (ranked s (by omega)).resolve_left (by simp [(stays s h).1]) _
          (policy s)
        have := ih t ((stays s h).2 t next)
        omega
    have spared s h := spared _ s h (Nat.le_refl _)
    exact M.start.expect_mono fun s h => super.sound (K := safe) (fun s h =>
      .inr ⟨by simpa using spared s h, π s, List.mem_filter.2 ⟨policy s, List.all_eq_true.2
        fun t next => by simpa using spared t ((stays s h).2 t next)⟩, (stays s h).2,
        by rw [value s]; exact Rat.le_refl⟩) s (begins s h)
  refine ⟨?_, fun _ ⟨x, attained, best, same⟩ =>
    ⟨x, same, Rat.le_trans lower (best _ own), upper x attained⟩⟩
  obtain ⟨x, ⟨π, policy, V, safe, rest⟩, best⟩ := M.exists_best (· ≤ ·)
    (fun π (x : Rat) => ∃ (V : Fin n → Rat) (safe : Fin n → Prop), M.mdp.IsValue π V ∧
      x = M.start.expect V ∧ (∀ s ∈ M.start.support, safe s) ∧
      ∀ s, safe s → M.goal s = false ∧ ∀ t ∈ (π s).next.support, safe t)
    (fun _ _ => Rat.le_total) Rat.le_trans
    (fun ⟨_, _, one, hx, _⟩ ⟨_, _, other, hy, _⟩ => by
      rw [hx, hy, MDP.policy_value_unique one.stopped other.stopped])
    (M.chosen_mem W.pick) ⟨V, _, value, rfl, starts, closed⟩
  exact ⟨x, x, ⟨π, V, safe, policy, rest⟩,
    fun y ⟨π, V, safe, policy, rest⟩ => best π y policy ⟨V, safe, rest⟩, rfl⟩

namespace Benchmark.Valid

theorem optimum (valid : R.Valid M) (optimal : M.mdp.IsOptimalValue V) : R.optimum.Hold V :=
  valid.1.optimum (M.chosen_mem _) optimal.stopped (by simp)

theorem bounds (valid : R.Valid M) (benchmark : M.IsBenchmark R.policy V) : R.bounds.Hold V := by
  cases h : R.agent <;> simp only [Benchmark.bounds, policy, h] at benchmark ⊢
  · exact valid.optimum benchmark
  · exact (valid.2.1 _ h).value (by simp) (MDP.IsValue.stopped benchmark) (by simp)

theorem value (valid : R.Valid M) : (R.value M).Holds M := M.benchmark_holds valid.bounds

theorem baseline (valid : R.Valid M) : (R.baseline M).Holds M := by
  cases h : R.wandering <;> simp only [Benchmark.baseline, h]
  · exact ⟨⟨_, rfl⟩, fun _ same => ⟨_, same, Rat.le_refl, Rat.le_refl⟩⟩
  · exact (valid.2.2.2 _ h).sound

theorem sound (valid : R.Valid M) : ∀ fact ∈ R.facts M, fact.Holds M := by
  simp only [facts, List.forall_mem_append, List.mem_ite_nil_right, List.mem_singleton]
  exact ⟨⟨fun _ h => h ▸ (M.benchmark_holds (agent := none) valid.optimum).named _,
    fun _ h => h.2 ▸ valid.value.named _⟩, fun _ h => h.2 ▸ valid.baseline.named _⟩

end Benchmark.Valid
end Verixrl.Checker
