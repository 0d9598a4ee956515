import Reading.Sets

/-! A certificate's witnesses and claims, from JSON. -/

namespace Reading

open Lean (Json)
open Verixrl Verixrl.Checker

variable {n : Nat}

def routes (M : Model n) (data j : Json) : Read (Benchmark n × List (Route n)) := do
  let all := List.finRange n
  let benchmark : Benchmark n := {
    optimum := ← witness M all (← entry j "optimum")
    agent := ← (optional j "agent").mapM fun j => return (← agent M j, ← bounds all j)
    arrival := ← (optional j "reaches goal").mapM (bounds (members (!M.goal ·)))
    wandering := ← (optional j "baseline").mapM fun j =>
      let doom := M.doom
      witness M (members (doom[·.1]! == 0)) j }
  let steps := search M.choices (fun _ => true) M.goal false
  let hasGoal := all.any M.goal
  let options ← (← array j "options").toList.mapM fun option => do
    let C ← corridor M (hasGoal && steps[·.1]! == 0) data option
    let states := members C.interior
    let vectors key := do bounds states (← entry option key)
    return { C with
      name := ← text option "name"
      pick := ← picks M states option
      optimal := ← flag option "optimal"
      localValue := ← vectors "local value"
      value := ← vectors "value"
      success := ← vectors "success"
      arrival := ← (optional option "reaches goal").mapM (bounds states) }
  return (benchmark, options)

/-- The claims about an answer may be about this number minus its value. -/
abbrev Reversible (n : Nat) := Answer n × Option Rat

def property (M : Model n) (acting : Option (Policy n)) (data j : Json) : Read (Reversible n) := do
  let set key := do satisfying n data (← entry j key)
  let ranks ← (← array j "infinite").toList.mapM fun j => do
    let (s, rank) ← pair j
    return (← state n s, ← rank.getNat?)
  let straying := spread (ranks.map (·.1)) (ranks.map (·.2)) 0
  let (objective, live, origin) : Objective n × States n × Rat ← match ← text j "kind" with
    | "probability" => do
      let (hold, target) := (← set "hold", ← set "target")
      let live s := hold s && !target s
      pure (.chance live target, live, 1)
    | "reward" => do
      let target ← set "target"
      pure (.rewardUntil target, fun s => !target s && straying[s.1]! == 0, 0)
    | "discounted" => pure (.discounted, fun _ => true, 0)
    | _ => throw "the property is of an unknown kind"
  return ({
    toBounds := ← bounds (members live) j
    pick := ← picks (M.under acting) (List.finRange n) j
    agent := acting, objective, known := fun _ => true, straying := (straying[·.1]!)
    maximize := ← flag j "maximize"
    starts := ("value", M.start) ::
      M.start.support.map fun s => (s!"value from state {s}", .certain s) },
    if ← flag j "opposite" then some origin else none)

/-- The states in which a formula is true, unless it looks ahead. -/
partial def truth (predicates : List (String × States n)) : Json → Option (States n)
  | .str name => predicates.lookup name
  | .arr ⟨[.str "!", .str name]⟩ => (predicates.lookup name).map fun set => (!set ·)
  | .arr ⟨.str "&" :: parts⟩ => (parts.mapM (truth predicates)).map fun sets s => sets.all (· s)
  | .arr ⟨.str "|" :: parts⟩ => (parts.mapM (truth predicates)).map fun sets s => sets.any (· s)
  | _ => none

/-- The live states, and the goals if there is a task. The invariants must hold in both. -/
def reachAvoid (predicates : List (String × States n)) (formula : Json) :
    Option (States n × Option (States n)) := do
  let conjuncts := if let .arr ⟨.str "&" :: parts⟩ := formula then parts else [formula]
  let invariantOf : Json → Option Json | .arr ⟨[.str "G", g]⟩ => g | _ => none
  let all (parts : List Json) := truth predicates (.arr ⟨.str "&" :: parts⟩)
  let safe ← all (conjuncts.filterMap invariantOf)
  let task (hold goal : States n) :=
    some (fun s => safe s && hold s && !goal s, some fun s => safe s && goal s)
  match conjuncts.filter (invariantOf · |>.isNone) with
  | [] => return (safe, none)
  | [.arr ⟨[.str "F", goal]⟩] => task (fun _ => true) (← all [goal])
  | [.arr ⟨[.str "U", hold, goal]⟩] => task (← all [hold]) (← all [goal])
  | goals => task (fun _ => false) (← all goals)

/-- The live states that runs meet, in the order of a breadth-first search. -/
def met (M : Model n) (live : States n) : List (Fin n) := Id.run do
  let visit : Array Bool × Array (Fin n) → Fin n → _ := fun (seen, order) s =>
    if live s && !seen[s.1]! then (seen.set! s true, order.push s) else (seen, order)
  let mut found := M.start.support.foldl visit (.replicate n false, #[])
  for place in [0:n] do
    let some s := found.2[place]? | break
    found := ((M.choices s).flatMap (·.next.support)).foldl visit found
  return found.2.toList

def chance (M : Model n) (acting : Option (Policy n)) (live : States n) (goal : Option (States n))
    (name : String) (j : Json) : Read (Reversible n) := do
  let M := M.under acting
  let states := met M live
  let known := spread states (states.map fun _ => true) false
  let answer (W : Witness n) (goal : States n) (maximize : Bool) : Answer n :=
    { W with
      agent := acting, objective := .chance live goal, maximize, known := (known[·.1]!)
      straying := fun _ => 0, starts := [(name, M.start)] }
  if let some goal := goal then return (answer (← witness M states j) goal true, none)
  -- Staying for ever is the opposite of leaving. The file omits the states that need never leave.
  let doom := search M.choices live (!live ·) true
  let doomed : States n := (0 < doom[·.1]!)
  let W ← witness M (states.filter doomed) j
  let leaving (V : Fin n → Rat) s := if doomed s then 1 - V s else 0
  let pick s := if doomed s then W.pick s else (M.choices s).findIdx (!·.next.support.any doomed)
  return (answer ⟨⟨leaving W.upper, leaving W.lower⟩, pick⟩ (!live ·) false, some 1)

/-- The answers for a reach-avoid formula. For any other, the names of its claims. -/
def formula (M : Model n) (acting : Option (Policy n)) (data j : Json) :
    Read (List (Reversible n) × List String) := do
  let predicates ← (← (← entry j "predicates").getObj?).toList.mapM fun (name, j) => do
    let (expression, listed) ← pair j
    let states ← subset n listed
    if let some label := optional (← entry data "labels") (← expression.getStr?) then
      require (same states (← subset n label)) s!"the predicate {name} is not the label it names"
    return (name, states)
  let name ← text j "name"
  let claims := [("satisfaction", acting), ("best possible", none)]
  let some (live, goal) := reachAvoid predicates (← entry j "formula")
    | return ([], claims.map (s!"{name}: {·.1}"))
  return (← claims.mapM fun (key, acting) => do
    chance M acting live goal s!"{name}: {key}" (← entry j key), [])

/-- With an origin, the claim about that number minus the quantity. -/
def claim (j : Json) (origin : Option Rat) : Read Claim := do
  let amount key : Read Amount := do
    let value ← entry j key
    if value.getStr?.toOption == some (if origin.isSome then "-inf" else "inf") then return .infinite
    let x ← number value
    return .finite (origin.elim x (· - x))
  let (lower, upper) := if origin.isSome then ("upper", "lower") else ("lower", "upper")
  return ⟨← text j "name", ← amount lower, ← amount upper⟩

/-- The certificate, and the names of the claims that it leaves unchecked. -/
def certificate (j : Json) : Read ((Σ n, Certificate n) × List String) := do
  require ((← (← entry j "format").getNat?) == 1) "its format is not 1"
  let (data, witnesses) := (← entry j "model", ← entry j "witnesses")
  let n := (← array data "valuations").size
  let asked := optional witnesses "property"
  let M ← model n data (if (← asked.mapM (flag · "opposite")) == some true then -1 else 1)
  let acting := (optional witnesses "agent").mapM (agent M)
  let (found, answers, beyond) : _ × List (Reversible n) × List String ←
    if let some asked := asked then do
      pure (none, [← property M (← acting) data asked], [])
    else if let some formulas := optional witnesses "formulas" then do
      let acting ← agent M (← entry witnesses "agent")
      let each ← (← formulas.getArr?).toList.mapM (formula M acting data)
      pure (none, each.flatMap (·.1), each.flatMap (·.2))
    else do pure (some (← routes M data witnesses), [], [])
  let listed ← (← array j "claims").toList.mapM fun j => return (← text j "name", j)
  require (!listed.isEmpty) "nothing is claimed"
  let (unchecked, checked) := listed.partition (beyond.contains ·.1)
  let claims ← checked.mapM fun (name, j) =>
    claim j ((answers.find? (·.1.starts.any (·.1 == name))).bind (·.2))
  return (⟨n, M, found, answers.map (·.1), claims⟩, unchecked.map (·.1))

end Reading
