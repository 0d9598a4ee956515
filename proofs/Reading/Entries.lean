import Lean.Data.Json.Parser
import Verixrl.Checker.Soundness

/-! Numbers, sets, vectors, policies and the model, from JSON. Nothing in `Reading` is proved. -/

namespace Reading

open Lean (Json)
open Verixrl Verixrl.Checker

abbrev Read := Except String

variable {n : Nat}

def require (condition : Bool) (failure : String) : Read Unit := do
  unless condition do throw failure

def entry (j : Json) (key : String) : Read Json :=
  (j.getObjVal? key).mapError fun _ => s!"it lacks the entry '{key}'"

def optional (j : Json) (key : String) : Option Json :=
  (j.getObjVal? key).toOption.filter (!·.isNull)

def array (j : Json) (key : String) : Read (Array Json) := do (← entry j key).getArr?

def text (j : Json) (key : String) : Read String := do (← entry j key).getStr?

def flag (j : Json) (key : String) : Read Bool := do (← entry j key).getBool?

def naturals (j : Json) (key : String) : Read (Array Nat) := do (← array j key).mapM (·.getNat?)

def item {X : Type} (values : Array X) (place : Nat) : Read X :=
  values[place]?.elim (throw s!"a list has no entry {place}") pure

def pair (j : Json) : Read (Json × Json) := do
  let #[first, second] ← j.getArr? | throw "a list is not a pair"
  return (first, second)

def digits (base : Nat) (written : List Char) : Read Nat := do
  require (!written.isEmpty) "a number has no digits"
  written.foldlM (init := 0) fun total c => do
    let digit := if c.isDigit then c.toNat - 48 else if 'a' ≤ c then c.toNat - 87 else base
    require (digit < base) s!"'{c}' is not a digit"
    return total * base + digit

def signed (base : Nat) : List Char → Read Int
  | '-' :: rest => return -(← digits base rest : Nat)
  | '+' :: rest | rest => return (← digits base rest : Nat)

/-- The largest power that is read, so that a short file cannot ask for a huge number. -/
def maxExponent : Nat := 2 ^ 24

def power (base : Rat) (exponent : Int) : Read Rat := do
  require (exponent.natAbs ≤ maxExponent) "an exponent is too large"
  return base ^ exponent

/-- A fraction or a decimal, such as "2/3" or "1.5e-7". -/
def number (j : Json) : Read Rat := do
  if let .ok whole := j.getInt? then return whole
  let written := (← j.getStr?).toLower.toList
  if let [above, below] := written.splitOn '/' then
    require ((← digits 10 below) != 0) "a fraction divides by 0"
    return mkRat (← signed 10 above) (← digits 10 below)
  let (mantissa, exponent) := written.span (· != 'e')
  let (whole, decimals) := mantissa.span (· != '.')
  let exponent ← if exponent.isEmpty then pure 0 else signed 10 exponent.tail
  return (← signed 10 (whole ++ decimals.tail)) * (← power 10 (exponent - decimals.tail.length))

def column (j : Json) : Read (Array Rat) := do
  let table ← (← array j "table").mapM number
  (← naturals j "index").mapM (item table)

def state (n : Nat) (j : Json) : Read (Fin n) := do
  let s ← j.getNat?
  if h : s < n then return ⟨s, h⟩ else throw s!"there is no state {s}"

/-- A table with a value for each state, from those of some. -/
def spread {X : Type} (states : List (Fin n)) (values : List X) (otherwise : X) : Array X :=
  (states.zip values).foldl (fun table (s, x) => table.set! s x) (.replicate n otherwise)

def subset (n : Nat) (j : Json) : Read (States n) := do
  let states ← (← j.getArr?).toList.mapM (state n)
  let table := spread states (states.map fun _ => true) false
  return (table[·.1]!)

def members (set : States n) : List (Fin n) := (List.finRange n).filter set

def same (one other : States n) : Bool := (List.finRange n).all fun s => one s == other s

def distribution (outcomes : List (Rat × Fin n)) : Read (Dist (Fin n)) :=
  if h : (∀ o ∈ outcomes, 0 < o.1) ∧ weightedSum (fun _ => 1) outcomes = 1 then
    pure ⟨outcomes, h.1, h.2⟩
  else throw "probabilities are not positive, or do not sum to 1"

/-- The parts of a list that begin at `starts`. -/
def parts {X : Type} (starts : Array Nat) (values : Array X) : Read (Array (List X)) := do
  require (starts[0]? == some 0 && starts.back? == some values.size) "the rows miss an entry"
  (starts.zip (starts.extract 1)).mapM fun (first, last) => do
    require (first < last) "a row is empty"
    return (values.extract first last).toList

/-- `sign` multiplies every reward. -/
def model (n : Nat) (j : Json) (sign : Rat) : Read (Model n) := do
  let successors ← (← array j "successors").mapM (state n)
  let chances ← column (← entry j "probabilities")
  let steps ← parts (← naturals j "transition_start") (chances.zip successors)
  let rewards ← column (← entry j "rewards")
  require (chances.size == successors.size && rewards.size == steps.size) "lists differ in length"
  let choices ← (rewards.zip steps).mapM fun (reward, outcomes) =>
    return Choice.mk (sign * reward) (← distribution outcomes)
  let rows ← parts (← naturals j "choice_start") choices
  require (rows.size == n) "each state needs one valuation"
  let start ← distribution <| ← (← array j "initial").toList.mapM fun j => do
    let (s, chance) ← pair j
    return (← number chance, ← state n s)
  let labels ← (← (← entry j "labels").getObj?).toList.mapM fun (name, states) =>
    return (name, ← subset n states)
  let goal := (labels.lookup "goal").getD fun _ => false
  let γ ← number (← entry j "gamma")
  if h : (∀ s : Fin n, rows[s.1]! ≠ []) ∧ 0 ≤ γ ∧ γ < 1 then
    return ⟨(rows[·.1]!), h.1, γ, h.2.1, h.2.2, start, goal⟩
  else throw "gamma is not at least 0 and below 1"

def vector (states : List (Fin n)) (j : Json) : Read (Fin n → Rat) := do
  let (numerators, exponents) := (← array j "numerators", ← array j "exponents")
  let denominator ← digits 16 (← text j "denominator").toList
  require (numerators.size == states.length && exponents.size == states.length && denominator != 0)
    "a witness is for other states"
  let values ← (numerators.zip exponents).mapM fun (numerator, exponent) =>
    return mkRat (← signed 16 (← numerator.getStr?).toList) denominator *
      (← power 2 (← exponent.getInt?))
  let table := spread states values.toList 0
  return (table[·.1]!)

def bounds (states : List (Fin n)) (j : Json) : Read (Bounds n) := do
  let lower ← vector states (← entry j "lower")
  return ⟨lower, (← (optional j "upper").mapM (vector states)).getD lower⟩

/-- For each of the states, the probability of each of its choices. -/
def weights (M : Model n) (states : List (Fin n)) (j : Json) : Read (List (List Rat)) := do
  let starts := states.foldl (fun all s => all.push (all.back! + (M.choices s).length)) #[0]
  return (← parts starts (← column (← entry j "policy"))).toList

def picks (M : Model n) (states : List (Fin n)) (j : Json) : Read (Fin n → Nat) := do
  let places ← (← weights M states j).mapM fun row => do
    require (row.filter (0 < ·) == [1]) "a witness's policy must take one choice in each state"
    return row.idxOf 1
  let table := spread states places 0
  return (table[·.1]!)

def witness (M : Model n) (states : List (Fin n)) (j : Json) : Read (Witness n) :=
  return ⟨← bounds states j, ← picks M states j⟩

/-- Each state's choices, mixed into one. -/
def agent (M : Model n) (j : Json) : Read (Policy n) := do
  let states := List.finRange n
  let mixed ← (states.zip (← weights M states j)).toArray.mapM fun (s, row) => do
    let taken := (row.zip (M.choices s)).filter (0 < ·.1)
    return Choice.mk (taken.map fun (w, a) => w * a.reward).sum <|
      ← distribution (taken.flatMap fun (w, a) => a.next.outcomes.map fun (p, t) => (w * p, t))
  if h : mixed.size = n then return fun s => mixed[s.1] else throw "the agent is for other states"

end Reading
