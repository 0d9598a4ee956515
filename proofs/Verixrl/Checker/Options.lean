import Verixrl.Checker.Benchmark
import Verixrl.Checker.Guarantees

/-! The claims about one option. -/

namespace Verixrl.Checker

variable {n : Nat}

structure Route (n : Nat) extends Corridor (Fin n) where
  name : String
  pick : Fin n → Nat
  optimal : Bool
  localValue : Bounds n
  value : Bounds n
  success : Bounds n
  arrival : Option (Bounds n)

namespace Route

variable (O : Route n) (M : Model n) (R : Benchmark n)

def inside : Policy n := M.chosen O.pick

def localBounds (floor : Rat) : Bounds n :=
  O.localValue.on O.interior ⟨O.payoff R.bounds.lower floor, O.payoff R.bounds.upper floor⟩

def valueBounds : Bounds n := O.value.on O.interior R.bounds

def successBounds : Bounds n :=
  O.success.on O.interior (.exactly fun s => if O.terminal s then 1 else 0)

def constants : Constants := .of M O.toCorridor R.bounds

def Arrives (B : Bounds n) : Prop :=
  (∀ s, O.interior s → M.goal s = false) ∧ ∃ afterwards ∈ R.arrival,
    EnclosesChance (O.inside M) O.interior (B.on O.interior (Benchmark.arriving M afterwards))
deriving Decidable

def Valid : Prop :=
  (∀ s ∈ M.start.support, O.interior s) ∧
  M.Encloses (O.inside M) (if O.optimal then M.choices else only (O.inside M)) O.interior
    (O.localBounds R M.floor) ∧
  M.Encloses (O.inside M) (only (O.inside M)) O.interior (O.valueBounds R) ∧
  EnclosesChance (O.inside M) O.interior O.successBounds ∧
  (O.constants M R).Shortest M O.toCorridor ∧
  ∀ B ∈ O.arrival, O.Arrives M R B
deriving Decidable

def localInterval : Interval n :=
  (O.localBounds R M.floor).mean M (.localValue R.policy O.toCorridor (O.inside M))

def valueInterval : Interval n :=
  (O.valueBounds R).mean M (.alternativeValue R.policy O.toCorridor (O.inside M))

def guarantee (K : Constants) (base : Rat) : Interval n :=
  ⟨.success O.toCorridor (O.inside M),
    if K.Apply M O.toCorridor (O.inside M) R.bounds then
      K.bound M.γ (O.localInterval M R).lower base
    else 0, 1⟩

def intervals : List (String × Interval n) :=
  let K := O.constants M R
  [("local value", O.localInterval M R), ("value", O.valueInterval M R),
    ("success", O.successBounds.mean M (.success O.toCorridor (O.inside M))),
    ("success bound", O.guarantee M R K K.floor), ("tighter bound", O.guarantee M R K K.c),
    ("tau", ⟨.tau O.toCorridor, K.τ, K.τ⟩)] ++
  (if O.optimal then [("optimal local value",
    (O.localBounds R M.floor).mean M (.optimalLocalValue R.policy O.toCorridor))] else []) ++
  (if (R.baseline M).upper < (R.value M).lower then [("kept", Interval.share
    (if M.floor = 0 then O.localInterval M R else O.valueInterval M R) (R.value M) (R.baseline M))]
    else []) ++
  O.arrival.toList.map fun B =>
    ("reaches goal", B.mean M (.reachesGoal O.toCorridor (O.inside M) (R.after M)))

def facts : List (Fact n) := (O.intervals M R).map fun (name, I) => I.named s!"{O.name}: {name}"

variable {O M R} {V W : Fin n → Rat}

theorem payoff_holds (hold : R.bounds.Hold V) (floor : Rat) (s : Fin n)
    (outside : O.interior s = false) :
    (O.localBounds R floor).lower s ≤ O.payoff V floor s ∧
      O.payoff V floor s ≤ (O.localBounds R floor).upper s := by
  have := hold s
  simp only [localBounds, Bounds.on, outside, Corridor.payoff]
  clear hold
  grind

namespace Valid

theorem localValue (valid : O.Valid M R) (benchmark : R.Valid M) :
    (O.localInterval M R).Holds M := by
  obtain ⟨V, _, h, _⟩ := M.benchmark_exists R.policy
  obtain ⟨W, value⟩ := (M.mdp.localProblem O.toCorridor V M.floor).value_exists (O.inside M)
  refine Bounds.mean_holds ⟨_, V, W, h, value, rfl⟩ fun _ ⟨V, W, h, value, same⟩ =>
    ⟨W, same, fun s _ => valid.2.1.value (fun s => ?_) (MDP.absorb_value_iff.1 value)
      (payoff_holds (benchmark.bounds h) _) s⟩
  split
  · exact M.chosen_mem _ s
  · simp

theorem optimalLocalValue (valid : O.Valid M R) (benchmark : R.Valid M) (optimal : O.optimal) :
    ((O.localBounds R M.floor).mean M (.optimalLocalValue R.policy O.toCorridor)).Holds M := by
  obtain ⟨V, _, h, _⟩ := M.benchmark_exists R.policy
  obtain ⟨_, W, best⟩ := (M.mdp.localProblem O.toCorridor V M.floor).optimal_exists
  have test := valid.2.1
  rw [if_pos optimal] at test
  exact Bounds.mean_holds ⟨_, V, W, h, best.optimal, rfl⟩ fun _ ⟨V, W, h, best, same⟩ =>
    ⟨W, same, fun s _ => test.optimum (M.chosen_mem _) (MDP.absorb_optimal_iff.1 best)
      (payoff_holds (benchmark.bounds h) _) s⟩

theorem value (valid : O.Valid M R) (benchmark : R.Valid M) : (O.valueInterval M R).Holds M := by
  obtain ⟨V, after, h, afterValue⟩ := M.benchmark_exists R.policy
  obtain ⟨W, value⟩ := (M.mdp.augment O.toCorridor).value_exists (alternative (O.inside M) after)
  refine Bounds.mean_holds ⟨_, V, after, W, h, afterValue, value, rfl⟩
    fun _ ⟨V, after, W, h, afterValue, value, same⟩ => ⟨_, same, fun s start => ?_⟩
  have stopped := MDP.project_stopped_value (inside := O.inside M) (after := after) (pay := W)
    (V := W) (fun x => by rw [MDP.policyBackup_eq, ← value x, ite_self])
    fun t _ => MDP.value_after_leaving value afterValue t
  simpa [valid.1 s start] using valid.2.2.1.value (by simp) stopped
    (fun t outside => by simpa [valueBounds, Bounds.on, outside] using benchmark.bounds h t) s

theorem success (valid : O.Valid M R) :
    (O.successBounds.mean M (.success O.toCorridor (O.inside M))).Holds M :=
  have ⟨p, reach⟩ := reach_exists (M.mdp.chain (O.inside M)) O.interior O.terminal
  Bounds.mean_holds ⟨_, p, reach, rfl⟩ fun _ ⟨p, reach, same⟩ => ⟨p, same, fun s _ =>
    valid.2.2.2.1.sound (chanceOn_of_reach reach fun _ h => h)
      (fun t outside => by simp [reach.solves t, reachStep, outside, Bounds.exactly]) s⟩

theorem guarantee (valid : O.Valid M R) (benchmark : R.Valid M) {base : Rat}
    (either : base = (O.constants M R).floor ∨ base = (O.constants M R).c) :
    (O.guarantee M R (O.constants M R) base).Holds M := by
  refine ⟨valid.success.exists_value, fun _ ⟨p, reach, same⟩ =>
    ⟨_, same, ?_, M.start.expect_le fun s _ => reach_le_one reach s⟩⟩
  simp only [Route.guarantee]
  split <;> rename_i applies
  · obtain ⟨_, V, W, h, value, _⟩ := (valid.localValue benchmark).exists_value
    obtain ⟨_, ⟨⟩, lower, _⟩ := (valid.localValue benchmark).within _ ⟨V, W, h, value, rfl⟩
    exact applies.sound valid.2.2.2.2.1.isTau (M.chosen_mem _) valid.1 (benchmark.bounds h) value
      reach lower either
  · exact M.start.le_expect fun s _ => reach.nonneg s

theorem reachesGoal (valid : O.Valid M R) (benchmark : R.Valid M) {B : Bounds n}
    (given : B ∈ O.arrival) :
    (B.mean M (.reachesGoal O.toCorridor (O.inside M) (R.after M))).Holds M := by
  obtain ⟨goalless, afterwards, listed, test⟩ := valid.2.2.2.2.2 B given
  obtain ⟨p, reach⟩ := reach_exists ((M.mdp.augment O.toCorridor).chain
    (alternative (O.inside M) (R.after M))) (!M.goal ·.1) (M.goal ·.1)
  refine Bounds.mean_holds ⟨_, p, reach, rfl⟩ fun _ ⟨p, reach, same⟩ => ⟨_, same, fun s start => ?_⟩
  have chance := chanceOn_of_reach reach fun _ h => h
  have left := (benchmark.2.2.1 _ listed).sound
    (chance.project (·, true) (·.1) (fun _ => rfl) fun t live =>
      ⟨live, fun f => by simp [MDP.chain, MDP.augment, Model.mdp, alternative]⟩)
    fun t goal => by
      have here := reach.solves (t, true)
      simp only [Bool.not_eq_false'] at goal
      simp [here, reachStep, goal, Bounds.exactly]
  have within := test.sound
    (chance.project (fun t => (t, !O.interior t)) (·.1) (fun _ => rfl) fun t inside =>
      ⟨by simp [goalless t inside],
        fun f => by simp [MDP.chain, MDP.augment, Model.mdp, alternative, inside]⟩)
    (fun t outside => by rw [outside]; exact left t) s
  simpa [Bounds.on, valid.1 s start] using within

theorem sound (valid : O.Valid M R) (benchmark : R.Valid M) :
    ∀ fact ∈ O.facts M R, fact.Holds M := by
  refine List.forall_mem_map.2 fun named mem => Interval.Holds.named (I := named.2) ?_ _
  simp only [intervals, List.mem_append, List.mem_cons, List.mem_ite_nil_right, List.not_mem_nil,
    or_false, List.mem_map, Option.mem_toList] at mem
  rcases mem with (((rfl | rfl | rfl | rfl | rfl | rfl) | ⟨optimal, rfl⟩) | ⟨gain, rfl⟩) |
    ⟨B, given, rfl⟩
  · exact valid.localValue benchmark
  · exact valid.value benchmark
  · exact valid.success
  · exact valid.guarantee benchmark (.inl rfl)
  · exact valid.guarantee benchmark (.inr rfl)
  · exact valid.2.2.2.2.1.isTau.holds
  · exact valid.optimalLocalValue benchmark optimal
  · refine Interval.share_holds ?_ benchmark.value benchmark.baseline gain
    split
    · exact valid.localValue benchmark
    · exact valid.value benchmark
  · exact valid.reachesGoal benchmark given

end Valid
end Route
end Verixrl.Checker
