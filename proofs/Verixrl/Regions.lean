import Verixrl.Reachability

/-! Comparison on part of the states: on a set that the chain does not leave, or on a region with
known bounds around it. -/

namespace Verixrl

variable {S T : Type} {γ : Rat} {P : S → Dist S} {live goal region : S → Bool} {K : S → Prop}
  {X Y L U p : S → Rat}

theorem Dist.expect_congr (d : Dist S) (h : ∀ s ∈ d.support, X s = Y s) : d.expect X = d.expect Y :=
  Rat.le_antisymm (d.expect_mono (by grind)) (d.expect_mono (by grind))

theorem Transient.le_on (transient : Transient γ P live)
    (step : ∀ s, K s → X s ≤ Y s ∨ (live s ∧ (∀ t ∈ (P s).support, K t) ∧
      X s - Y s ≤ γ * ((P s).expect X - (P s).expect Y))) (s : S) (hs : K s) : X s ≤ Y s := by
  classical
  have := transient (fun s => if K s then X s - Y s else 0) (fun s => by
    by_cases inside : K s
    · rcases step s inside with le | ⟨s_live, closed, le⟩
      · left; grind
      · rw [(P s).expect_congr (Y := fun s => X s - Y s) fun t ht => if_pos (closed t ht),
          Dist.expect_sub]
        exact .inr ⟨s_live, by rwa [if_pos inside]⟩
    · simp [inside]) s
  grind

theorem Transient.mono (transient : Transient γ P live) (within : ∀ s, region s → live s) :
    Transient γ P region :=
  fun D h => transient D fun s => (h s).imp_right (.imp_left (within s))

/-- With a discount, each state may bring its own distribution. -/
theorem discounted_le [FiniteType S] (nonneg : 0 ≤ γ) (lt_one : γ < 1)
    (step : ∀ s, K s → X s ≤ Y s ∨ ∃ d : Dist S, (∀ t ∈ d.support, K t) ∧
      X s - Y s ≤ γ * (d.expect X - d.expect Y)) : ∀ s, K s → X s ≤ Y s := by
  obtain ⟨P, hP⟩ := Classical.axiomOfChoice (r := fun s (d : Dist S) => K s → X s ≤ Y s ∨
      ((∀ t ∈ d.support, K t) ∧ X s - Y s ≤ γ * (d.expect X - d.expect Y))) fun s => by
    by_cases inside : K s
    · rcases step s inside with le | ⟨d, h⟩
      · exact ⟨.certain s, fun _ => .inl le⟩
      · exact ⟨d, fun _ => .inr h⟩
    · exact ⟨.certain s, (absurd · inside)⟩
  exact (transient_of_discount (P := P) (live := fun _ => true) nonneg lt_one).le_on
    fun s hs => (hP s hs).imp_right (⟨rfl, ·⟩)

/-- On `region`, `p` is the chance of an event that needs the region to be left. -/
structure IsChanceOn (P : S → Dist S) (region : S → Bool) (p : S → Rat) : Prop where
  nonneg : ∀ s, 0 ≤ p s
  solves : ∀ s, region s → p s = (P s).expect p
  transient : Transient 1 P fun s => region s && 0 < p s

theorem successPath_of_pos [FiniteType S] (reach : IsReachProbability P live goal p) {s : S}
    (pos : 0 < p s) : ∃ n, SuccessPath P live goal n s :=
  Classical.byContradiction fun none => by
    have := (hopeful_value_of_reach reach s).trans (backup_eq_zero_of_no_path none)
    grind

theorem chanceOn_of_reach [FiniteType S] (reach : IsReachProbability P live goal p)
    (within : ∀ s, region s → live s) : IsChanceOn P region p where
  nonneg := reach.nonneg
  solves s hs := by simpa [reachStep, within s hs] using reach.solves s
  transient := (hopeful_transient (live := live) (goal := goal)).mono fun s hs => by
    simp only [Bool.and_eq_true, decide_eq_true_eq] at hs
    exact hopeful_iff.2 ⟨within s hs.1, successPath_of_pos reach hs.2⟩

/-- A copy of the region inside a larger chain has the same chances. -/
theorem IsChanceOn.project {Q : T → Dist T} {whole : T → Bool} {q : T → Rat}
    (chance : IsChanceOn Q whole q) (embed : S → T) (back : T → S)
    (inverse : ∀ s, back (embed s) = s)
    (copy : ∀ s, region s → whole (embed s) ∧
      ∀ f, (Q (embed s)).expect f = (P s).expect fun t => f (embed t)) :
    IsChanceOn P region fun s => q (embed s) where
  nonneg s := chance.nonneg _
  solves s hs := (chance.solves _ (copy s hs).1).trans ((copy s hs).2 q)
  transient D h s := by
    classical
    have := chance.transient (fun x => if embed (back x) = x then D (back x) else 0) (fun x => by
      by_cases copied : embed (back x) = x
      · generalize back x = u at copied
        subst copied
        rcases h u with le | ⟨inside, le⟩
        · simp [le]
        · simp only [Bool.and_eq_true, decide_eq_true_eq] at inside
          right
          simpa [(copy u inside.1).1, (copy u inside.1).2, inside.2, inverse] using le
      · simp [copied]) (embed s)
    simpa [inverse] using this

theorem IsChanceOn.upper_bound (chance : IsChanceOn P region p)
    (around : ∀ s, region s = false → p s ≤ U s)
    (super : ∀ s, region s → 0 ≤ U s ∧ (P s).expect U ≤ U s) (s : S) : p s ≤ U s :=
  chance.transient.le_on (K := fun _ => True) (fun s _ => by
    have := around s; have := super s; have := chance.solves s
    clear around super
    grind) s trivial

theorem IsChanceOn.lower_bound (chance : IsChanceOn P region p)
    (around : ∀ s, region s = false → L s ≤ p s) (sub : ∀ s, region s → L s ≤ (P s).expect L)
    (left : Transient 1 P fun s => region s && 0 < L s) (s : S) : L s ≤ p s :=
  left.le_on (K := fun _ => True) (fun s _ => by
    have := around s; have := sub s; have := chance.solves s; have := chance.nonneg s
    clear around sub
    grind) s trivial

end Verixrl
