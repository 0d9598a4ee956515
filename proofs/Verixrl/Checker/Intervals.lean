import Verixrl.Checker.Witnesses

/-! Quantities that are always finite, and the interval of a share. -/

namespace Verixrl.Checker

variable {n : Nat}

/-- A finite quantity between two rationals. -/
structure Interval (n : Nat) where
  quantity : Quantity n
  lower : Rat
  upper : Rat

def Interval.named (I : Interval n) (name : String) : Fact n :=
  ⟨name, I.quantity, .finite I.lower, .finite I.upper⟩

def Bounds.mean (B : Bounds n) (M : Model n) (quantity : Quantity n) : Interval n :=
  ⟨quantity, M.start.expect B.lower, M.start.expect B.upper⟩

def Interval.share (part whole base : Interval n) : Interval n :=
  let least := whole.lower - base.upper
  let most := whole.upper - base.lower
  let low := part.lower - base.upper
  let high := part.upper - base.lower
  ⟨.share part.quantity whole.quantity base.quantity,
    min (low / least) (low / most), max (high / least) (high / most)⟩

structure Interval.Holds (I : Interval n) (M : Model n) : Prop where
  exists_value : ∃ x, M.Has I.quantity (.finite x)
  within : ∀ x, M.Has I.quantity x → ∃ v, x = .finite v ∧ I.lower ≤ v ∧ v ≤ I.upper

variable {M : Model n} {part whole base I : Interval n}

theorem Interval.Holds.named (holds : I.Holds M) (name : String) : (I.named name).Holds M :=
  have ⟨_, has⟩ := holds.exists_value
  ⟨⟨_, has⟩, fun x has => by
    obtain ⟨v, rfl, between⟩ := holds.within x has
    simpa [Interval.named] using between⟩

theorem Bounds.mean_holds {B : Bounds n} {quantity : Quantity n}
    (some : ∃ x, M.Has quantity (.finite x))
    (within : ∀ x, M.Has quantity x → ∃ V, x = .finite (M.start.expect V) ∧
      ∀ s ∈ M.start.support, B.lower s ≤ V s ∧ V s ≤ B.upper s) : (B.mean M quantity).Holds M :=
  ⟨some, fun x has =>
    have ⟨_, same, hold⟩ := within x has
    ⟨_, same, M.start.expect_mono fun s h => (hold s h).1,
      M.start.expect_mono fun s h => (hold s h).2⟩⟩

theorem quotient_between {low x high least y most : Rat} (pos : 0 < least) (x_low : low ≤ x)
    (x_high : x ≤ high) (y_least : least ≤ y) (y_most : y ≤ most) :
    min (low / least) (low / most) ≤ x / y ∧ x / y ≤ max (high / least) (high / most) := by
  have exact : x / y * y = x := Rat.div_mul_cancel (by grind)
  generalize x / y = q at *
  have below : ∀ d, 0 < d → low ≤ q * d → low / d ≤ q := fun d pos le =>
    div_le_of_le_mul pos (by grind)
  have above : ∀ d, 0 < d → q * d ≤ high → q ≤ high / d := fun d pos le =>
    Rat.not_lt.1 fun lt => by have := (Rat.div_lt_iff pos).1 lt; grind
  rcases Rat.le_total (a := 0) (b := q) with sign | sign
  · have := below most (by grind) (by have := Rat.mul_le_mul_of_nonneg_left y_most sign; grind)
    have := above least pos (by have := Rat.mul_le_mul_of_nonneg_left y_least sign; grind)
    clear below above
    grind
  · have sign : 0 ≤ -q := by grind
    have := below least pos (by have := Rat.mul_le_mul_of_nonneg_left y_least sign; grind)
    have := above most (by grind) (by have := Rat.mul_le_mul_of_nonneg_left y_most sign; grind)
    clear below above
    grind

theorem Interval.share_holds (first : part.Holds M) (second : whole.Holds M) (third : base.Holds M)
    (gain : base.upper < whole.lower) : (part.share whole base).Holds M where
  exists_value :=
    have ⟨v, hv⟩ := first.exists_value
    have ⟨w, hw⟩ := second.exists_value
    have ⟨b, hb⟩ := third.exists_value
    ⟨_, v, w, b, hv, hw, hb, rfl⟩
  within := fun x ⟨v, w, b, hv, hw, hb, same⟩ => by
    obtain ⟨_, ⟨⟩, _⟩ := first.within _ hv
    obtain ⟨_, ⟨⟩, _⟩ := second.within _ hw
    obtain ⟨_, ⟨⟩, _⟩ := third.within _ hb
    exact ⟨_, same, quotient_between (by grind) (by grind) (by grind) (by grind) (by grind)⟩

end Verixrl.Checker
