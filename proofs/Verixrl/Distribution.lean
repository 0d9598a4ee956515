/-! Probability distributions with finite support and rational weights. -/

namespace Verixrl

variable {S T : Type}

def weightedSum (f : S → Rat) : List (Rat × S) → Rat
  | [] => 0
  | (w, s) :: rest => w * f s + weightedSum f rest

/-- Outcomes of probability zero are left out, so that the list is also the support. -/
structure Dist (S : Type) where
  outcomes : List (Rat × S)
  positive : ∀ o ∈ outcomes, 0 < o.1
  total : weightedSum (fun _ => 1) outcomes = 1

theorem weightedSum_linear (f g : S → Rat) (k : Rat) (l : List (Rat × S)) :
    weightedSum (fun s => f s + k * g s) l = weightedSum f l + k * weightedSum g l := by
  induction l <;> grind [weightedSum]

theorem weightedSum_const (k : Rat) (l : List (Rat × S)) :
    weightedSum (fun _ => k) l = k * weightedSum (fun _ => 1) l := by
  induction l <;> grind [weightedSum]

theorem weightedSum_map (f : T → Rat) (g : S → T) (l : List (Rat × S)) :
    weightedSum f (l.map fun o => (o.1, g o.2)) = weightedSum (fun s => f (g s)) l := by
  induction l <;> simp [weightedSum, *]

theorem weightedSum_mono {f g : S → Rat} (l : List (Rat × S))
    (h : ∀ o ∈ l, 0 < o.1 ∧ f o.2 ≤ g o.2) :
    weightedSum f l ≤ weightedSum g l ∧
      ((∃ o ∈ l, f o.2 < g o.2) → weightedSum f l < weightedSum g l) := by
  induction l with
  | nil => simp [weightedSum]
  | cons o l ih =>
    have ⟨pos, le⟩ := h o (by simp)
    have := ih fun o ho => h o (by simp [ho])
    have := Rat.mul_le_mul_of_nonneg_left le (Rat.le_of_lt pos)
    have : f o.2 < g o.2 → o.1 * f o.2 < o.1 * g o.2 := (Rat.mul_lt_mul_of_pos_left · pos)
    simp only [weightedSum, List.mem_cons, exists_eq_or_imp]
    grind

namespace Dist

def expect (d : Dist S) (f : S → Rat) : Rat := weightedSum f d.outcomes

def support (d : Dist S) : List S := d.outcomes.map (·.2)

def certain (s : S) : Dist S :=
  ⟨[(1, s)], by simp; decide, by grind [weightedSum]⟩

def map (g : S → T) (d : Dist S) : Dist T where
  outcomes := d.outcomes.map fun o => (o.1, g o.2)
  positive := by have := d.positive; grind
  total := by rw [weightedSum_map]; exact d.total

variable (d : Dist S) {f g : S → Rat}

@[simp] theorem expect_certain (s : S) : (certain s).expect f = f s := by
  grind [certain, expect, weightedSum]

@[simp] theorem expect_map (h : S → T) (f : T → Rat) :
    (d.map h).expect f = d.expect fun s => f (h s) := weightedSum_map ..

@[simp] theorem expect_const (k : Rat) : d.expect (fun _ => k) = k := by
  rw [expect, weightedSum_const, d.total, Rat.mul_one]

theorem expect_linear (f g : S → Rat) (k : Rat) :
    d.expect (fun s => f s + k * g s) = d.expect f + k * d.expect g := weightedSum_linear ..

theorem expect_sub (f g : S → Rat) :
    d.expect (fun s => f s - g s) = d.expect f - d.expect g := by
  have same : (fun s => f s - g s) = fun s => f s + -1 * g s := by funext s; grind
  rw [same, expect_linear]; grind

theorem expect_scale (k : Rat) (f : S → Rat) : d.expect (fun s => k * f s) = k * d.expect f := by
  simpa [Rat.zero_add] using d.expect_linear (fun _ => 0) f k

theorem expect_mono (h : ∀ s ∈ d.support, f s ≤ g s) : d.expect f ≤ d.expect g :=
  (weightedSum_mono _ fun o ho => ⟨d.positive o ho, h _ (List.mem_map_of_mem ho)⟩).1

theorem expect_le {k : Rat} (h : ∀ s ∈ d.support, f s ≤ k) : d.expect f ≤ k := by
  simpa using d.expect_mono h

theorem le_expect {k : Rat} (h : ∀ s ∈ d.support, k ≤ f s) : k ≤ d.expect f := by
  simpa using d.expect_mono h

theorem expect_eq {k : Rat} (h : ∀ s ∈ d.support, f s = k) : d.expect f = k :=
  Rat.le_antisymm (d.expect_le (by grind)) (d.le_expect (by grind))

/-- An average reaches an upper bound only if every outcome does. -/
theorem eq_of_le_expect {k : Rat} (bound : ∀ s, f s ≤ k) (reached : k ≤ d.expect f)
    {s : S} (hs : s ∈ d.support) : f s = k := by
  obtain ⟨o, ho, rfl⟩ := List.mem_map.1 hs
  have strict : f o.2 < k → d.expect f < d.expect fun _ => k := fun lt =>
    (weightedSum_mono _ fun o ho => ⟨d.positive o ho, bound o.2⟩).2 ⟨o, ho, lt⟩
  have := bound o.2
  rw [expect_const] at strict
  grind

end Dist
end Verixrl
