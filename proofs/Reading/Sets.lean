import Reading.Entries
import Std.Data.HashSet

/-! The states that a condition or a route stands for. -/

namespace Reading

open Lean (Json)
open Verixrl Verixrl.Checker

variable {n : Nat}

/-- A variable's value in each state, with its least and its greatest value. -/
def valuation (data : Json) (name : String) : Read (Array Int × Int × Int) := do
  let variables ← array data "variables"
  let some place := (← variables.mapM (text · "name")).idxOf? name
    | throw s!"there is no variable {name}"
  let limit key : Read Int := do (← entry (← item variables place) key).getInt?
  let values ← (← array data "valuations").mapM fun row => do (← row.getArrVal? place).getInt?
  return (values, ← limit "low", ← limit "high")

def bit (truth : Bool) : Rat := if truth then 1 else 0

def operation : String → Read (Rat → Rat → Rat)
  | "&" => pure fun a b => bit (a != 0 && b != 0)
  | "|" => pure fun a b => bit (a != 0 || b != 0)
  | "=>" => pure fun a b => bit (a == 0 || b != 0)
  | "=" => pure fun a b => bit (a == b)
  | "!=" => pure fun a b => bit (a != b)
  | "<" => pure fun a b => bit (a < b)
  | "<=" => pure fun a b => bit (a ≤ b)
  | ">" => pure fun a b => bit (a > b)
  | ">=" => pure fun a b => bit (a ≥ b)
  | "+" => pure (· + ·)
  | "*" => pure (· * ·)
  | "min" => pure min
  | "max" => pure max
  | symbol => throw s!"{symbol} is not an operator"

partial def evaluated (n : Nat) (data condition : Json) : Read (Array Rat) := do
  let indicator (states : Json) : Read (Array Rat) := return .ofFn (bit ∘ (← subset n states))
  match (← condition.getArr?).toList with
  | [.str "number", value] => return .replicate n (← number value)
  | [.str "variable", .str name] => return (← valuation data name).1.map fun x : Int => x
  | [.str "label", .str name] => indicator (← entry (← entry data "labels") name)
  | [.str "states", states] => indicator states
  | [.str "!", operand] => return (← evaluated n data operand).map (bit <| · == 0)
  | [.str "-", operand] => return (← evaluated n data operand).map (-·)
  | .str symbol :: first :: second :: more =>
    (second :: more).foldlM (init := ← evaluated n data first) fun left operand =>
      return left.zipWith (← operation symbol) (← evaluated n data operand)
  | _ => throw "a condition is not an expression"

def satisfying (n : Nat) (data condition : Json) : Read (States n) := do
  let values ← evaluated n data condition
  return (values[·.1]! != 0)

def axisLetters : List String := ["NS", "WE", "UD", "IO", "PQ", "XY"]

/-- The states in a route's cells, and those on its last edge. -/
def routeStates (M : Model n) (data : Json) (route : String) (size : Nat) :
    Read (States n × States n) := do
  let axes ← (← array data "coordinates").toList.mapM fun name => do valuation data (← name.getStr?)
  let place (s : Fin n) := axes.map fun (values, low, _) => values[s.1]! - low
  let ends := axes.map fun (_, low, high) => high - low
  let stride : Int := size - 1
  let letters := (if axes.length == 1 then ["WE"] else axisLetters.take axes.length).flatMap
    (·.toList)
  let direction letter : Read Nat := (letters.idxOf? letter).elim (throw "a letter is wrong") pure
  let ([start], word :: added) := (M.start.support, route.toList.splitOn '+')
    | throw "a route needs one start"
  require (0 < stride && !axes.isEmpty && axes.length ≤ axisLetters.length && !word.isEmpty)
    "a route is malformed"
  let home (x last : Int) := min (x / stride) (max 0 ((last - 1) / stride))
  let mut cell := (place start).zipWith home ends
  let mut cells := Std.HashSet.ofList (cell :: (← added.mapM (·.splitOn ':' |>.mapM (signed 10))))
  for letter in word.dropLast do
    let way ← direction letter
    cell := cell.modify (way / 2) (· + if way % 2 == 1 then 1 else -1)
    cells := cells.insert cell
  let edge ← (word.getLast?.filter (· != 'G')).mapM direction
  let roles := Array.ofFn fun s : Fin n =>
    -- A state on a shared edge lies in the cells on both sides of it.
    let homes := (place s).foldr (init := [[]]) fun x homes =>
      homes.flatMap fun home => [x / stride :: home, (x - 1) / stride :: home]
    (homes.any cells.contains, homes.contains cell && edge.any fun way =>
      (place s)[way / 2]! == min ((cell[way / 2]! + (way % 2 : Nat)) * stride) ends[way / 2]!)
  return ((roles[·.1]!.1), (roles[·.1]!.2))

/-- An option's corridor, which must be the one that its route or its conditions give. -/
def corridor (M : Model n) (dead : States n) (data option : Json) : Read (Corridor (Fin n)) := do
  let interior ← subset n (← entry option "interior")
  let terminal ← subset n (← entry option "terminal")
  let route ← text option "route"
  let expect (inside ends : States n) :=
    require (same ends terminal && same (fun s => inside s && !ends s) interior)
      "a corridor is not that of its route or its conditions"
  if route != "" then
    let (inside, edge) ← routeStates M data route (← (← entry option "cell_size").getNat?)
    let wholeEdge := (optional option "reaches goal").isNone
    expect inside fun s => inside s && (edge s || M.goal s) && (wholeEdge || !dead s)
  else
    require ((members terminal).all (!dead ·)) "a terminal state has no way to a goal"
    if let some conditions := optional option "conditions" then
      let (first, second) ← pair conditions
      let (inside, ends) := (← satisfying n data first, ← satisfying n data second)
      expect inside fun s => (ends s || inside s && M.goal s) && !dead s
  if h : ∀ s, terminal s → interior s = false then return ⟨interior, terminal, h⟩
  else throw "an interior overlaps its terminal set"

end Reading
