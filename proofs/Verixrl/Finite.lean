/-! Finite types, and the one fact we need about them: maxima are attained. -/

namespace Verixrl

class FiniteType (S : Type) where
  all : List S
  mem_all : ∀ s, s ∈ all

instance (n : Nat) : FiniteType (Fin n) := ⟨List.finRange n, List.mem_finRange⟩

variable {S : Type}

theorem exists_max_in_list (f : S → Rat) (good : S → Prop) (l : List S)
    (h : ∃ s ∈ l, good s) : ∃ m, good m ∧ ∀ s ∈ l, good s → f s ≤ f m := by
  induction l with
  | nil => simp at h
  | cons x l ih =>
    by_cases rest : ∃ s ∈ l, good s
    · obtain ⟨m, hm, best⟩ := ih rest
      by_cases better : good x ∧ f m ≤ f x
      · exact ⟨x, by grind⟩
      · exact ⟨m, by grind⟩
    · exact ⟨x, by grind⟩

theorem exists_max_where [FiniteType S] (f : S → Rat) (good : S → Prop) {s : S} (h : good s) :
    ∃ m, good m ∧ ∀ t, good t → f t ≤ f m := by
  obtain ⟨m, hm, best⟩ := exists_max_in_list f good FiniteType.all ⟨s, FiniteType.mem_all s, h⟩
  exact ⟨m, hm, fun t => best t (FiniteType.mem_all t)⟩

theorem exists_max [FiniteType S] (f : S → Rat) (s : S) : ∃ m, ∀ t, f t ≤ f m := by
  obtain ⟨m, _, best⟩ := exists_max_where f (fun _ => True) (s := s) trivial
  exact ⟨m, fun t => best t trivial⟩

/-- Finitely many functions choose one entry of `choices s` at each `s`. -/
theorem exists_list_of_selections {A : Type} [FiniteType S] (choices : S → List A) (f₀ : S → A) :
    ∃ fs : List (S → A), ∀ f : S → A, (∀ s, f s ∈ choices s) → f ∈ fs := by
  classical
  have onList : ∀ l : List S, ∃ fs : List (S → A),
      ∀ f : S → A, (∀ s, f s ∈ choices s) → ∃ g ∈ fs, ∀ s ∈ l, g s = f s := by
    intro l
    induction l with
    | nil => exact ⟨[f₀], by simp⟩
    | cons x l ih =>
      obtain ⟨fs, covers⟩ := ih
      refine ⟨fs.flatMap fun g => (choices x).map fun a s => if s = x then a else g s, ?_⟩
      intro f hf
      obtain ⟨g, hg, agrees⟩ := covers f hf
      exact ⟨fun s => if s = x then f x else g s,
        List.mem_flatMap.2 ⟨g, hg, List.mem_map.2 ⟨f x, hf x, rfl⟩⟩, by grind⟩
  obtain ⟨fs, covers⟩ := onList FiniteType.all
  refine ⟨fs, fun f hf => ?_⟩
  obtain ⟨g, hg, agrees⟩ := covers f hf
  exact (funext fun s => agrees s (FiniteType.mem_all s) : g = f) ▸ hg

/-- Some selection has a `value` that no other selection strictly improves on. This is why policy
iteration stops. -/
theorem exists_unimprovable {A : Type} [FiniteType S] (choices : S → List A)
    (nonempty : ∀ s, choices s ≠ []) (value : (S → A) → S → Rat) :
    ∃ f : S → A, (∀ s, f s ∈ choices s) ∧ ∀ g : S → A, (∀ s, g s ∈ choices s) →
      (∀ s, value f s ≤ value g s) → value g = value f := by
  let first s := (choices s).head (nonempty s)
  have first_mem : ∀ s, first s ∈ choices s := fun s => List.head_mem _
  obtain ⟨fs, covers⟩ := exists_list_of_selections choices first
  obtain ⟨f, hf, best⟩ := exists_max_in_list (fun f => (FiniteType.all.map (value f)).sum)
    (fun f => ∀ s, f s ∈ choices s) fs ⟨first, covers _ first_mem, first_mem⟩
  refine ⟨f, hf, fun g hg le => funext fun s => ?_⟩
  have gap : ∀ l : List S, (l.map (value f)).sum ≤ (l.map (value g)).sum ∧
      (s ∈ l → value g s - value f s ≤ (l.map (value g)).sum - (l.map (value f)).sum) := by
    intro l
    induction l with
    | nil => simp
    | cons x l ih => have := le x; simp only [List.map_cons, List.sum_cons]; grind
  have := (gap FiniteType.all).2 (FiniteType.mem_all s)
  have := best g (covers g hg) hg
  have := le s
  grind

end Verixrl
