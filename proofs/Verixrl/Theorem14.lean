import Verixrl.Augmented
import Verixrl.Existence

/-! Theorem 14: the local value is a lower bound on the value of the alternative policy. -/

namespace Verixrl.MDP

variable {S A : Type} [FiniteType S] {M : MDP S A} {C : Corridor S} {inside after : S → A}
  {Vafter Vlocal pay : S → Rat} {Valt : S × Bool → Rat} {s : S}

/-- Neither policy has to be optimal. What matters is that no payoff exceeds the true value of the
policy that is followed afterwards, which a learned estimate can fail. -/
theorem theorem14_general (afterValue : M.IsValue after Vafter)
    (localValue : (M.absorb C.interior pay).IsValue inside Vlocal)
    (altValue : (M.augment C).IsValue (alternative inside after) Valt)
    (honest : ∀ t, C.interior t = false → pay t ≤ Vafter t) (start : C.interior s) :
    Vlocal s ≤ Valt (s, false) := by
  -- Flagged interior states are never reached once exits absorb, so their payoff is left alone.
  let lower (x : S × Bool) := if C.interior x.1 then Valt x else pay x.1
  obtain ⟨W, hW⟩ := ((M.augment C).absorb flagDown Valt).value_exists (alternative inside after)
  obtain ⟨W₀, hW₀⟩ := ((M.augment C).absorb flagDown lower).value_exists (alternative inside after)
  have isLocal := policy_value_unique (absorb_value_iff.1 localValue)
    (project_stopped_value (absorb_value_iff.1 hW₀) fun t h => by simp [lower, h])
  have less : ∀ t, lower (t, true) ≤ Valt (t, true) := fun t => by
    have := value_after_leaving altValue afterValue t
    have := honest t
    simp only [lower]; grind
  calc Vlocal s = W₀ (s, false) := by simp [isLocal, start]
    _ ≤ W (s, false) := lemma18 hW hW₀ less _
    _ = Valt (s, false) := by rw [lemma17 altValue hW]

/-- Rewards of any sign, when leaving the corridor pays at most `R_min / (1 - γ)`. -/
theorem theorem14_with_floor {floor : Rat}
    (rewards : ∀ t, ∀ a ∈ M.actions t, (1 - M.γ) * floor ≤ M.reward t a)
    (benchmark : M.IsOptimal after Vafter)
    (solved : (M.localProblem C Vafter floor).IsOptimal inside Vlocal)
    (altValue : (M.augment C).IsValue (alternative inside after) Valt) (start : C.interior s) :
    Vlocal s ≤ Valt (s, false) :=
  theorem14_general benchmark.value solved.value altValue (fun t _ => by
    have := floor_le_value benchmark.value (fun u => rewards u _ (benchmark.policy u)) t
    grind [Corridor.payoff]) start

/-- Theorem 14 as the paper has it. -/
theorem theorem14 (rewards : ∀ t, ∀ a ∈ M.actions t, 0 ≤ M.reward t a)
    (benchmark : M.IsOptimal after Vafter)
    (solved : (M.localProblem C Vafter 0).IsOptimal inside Vlocal)
    (altValue : (M.augment C).IsValue (alternative inside after) Valt) (start : C.interior s) :
    Vlocal s ≤ Valt (s, false) :=
  theorem14_with_floor (by simpa using rewards) benchmark solved altValue start

/-- `E[γ^T f(s_T)]`, with `T` the time at which `π` leaves the interior: the value of earning
nothing on the way and `f` on exit. A run that never leaves contributes 0. -/
abbrev IsExitValue (M : MDP S A) (C : Corridor S) (π : S → A) (f E : S → Rat) : Prop :=
  IsChainValue M.γ (M.chain π) (fun _ => 0) C.interior f E

/-- The slack is exactly the discounted value that the local problem gives up on exits that are
not terminal. This holds for rewards of any sign and any floor. -/
theorem theorem14_slack {floor : Rat} {slack : S → Rat} (afterValue : M.IsValue after Vafter)
    (localValue : (M.localProblem C Vafter floor).IsValue inside Vlocal)
    (altValue : (M.augment C).IsValue (alternative inside after) Valt)
    (exit : M.IsExitValue C inside (fun t => if C.terminal t then 0 else Vafter t - floor) slack)
    (start : C.interior s) : Valt (s, false) = Vlocal s + slack s := by
  have stopped : M.IsStoppedValue inside C.interior Vafter fun t => Valt (t, !C.interior t) :=
    project_stopped_value (after := after) (pay := Valt)
      (fun x => by rw [policyBackup_eq, ← altValue x, ite_self])
      fun t _ => value_after_leaving altValue afterValue t
  have difference : (fun t => Valt (t, !C.interior t) - Vlocal t) = slack :=
    (M.transient inside C.interior).value_unique (fun t => by
      have whole := stopped t
      have part := absorb_value_iff.1 localValue t
      simp only [policyBackup, backup, Corridor.payoff, Dist.expect_sub] at whole part ⊢
      clear stopped exit altValue afterValue localValue
      grind) exit
  simp only [← difference, start, Bool.not_true]
  grind

end Verixrl.MDP
