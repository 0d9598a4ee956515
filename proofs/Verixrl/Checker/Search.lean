import Verixrl.Checker.Claims

/-! A backward search that proposes ranks and distances. Whatever it gives is checked before use,
so nothing needs to be proved about it. -/

namespace Verixrl.Checker

variable {n : Nat}

/-- 1 on the sources, 1 more for each step back through `live`, and 0 where there is no way. With
`forced`, a state counts only once each of its choices has a way. -/
def search (allowed : Fin n → List (Choice n)) (live source : States n) (forced : Bool) :
    Array Nat := Id.run do
  let mut incoming : Array (List Nat) := .replicate n []
  let mut owner : Array Nat := #[]
  let mut waiting : Array Nat := .replicate n 1
  let mut found : Array Nat := .replicate n 0
  let mut queue : Array Nat := #[]
  for s in List.finRange n do
    if source s then
      found := found.set! s 1
      queue := queue.push s
    else if live s then
      if forced then waiting := waiting.set! s (allowed s).length
      for a in allowed s do
        let choice := owner.size
        for (_, t) in a.next.outcomes do
          incoming := incoming.modify t (choice :: ·)
        owner := owner.push s
  let mut used : Array Bool := .replicate owner.size false
  for place in [0:n] do
    let some t := queue[place]? | break
    for choice in incoming[t]! do
      let s := owner[choice]!
      if found[s]! == 0 && !used[choice]! then
        used := used.set! choice true
        waiting := waiting.modify s (· - 1)
        if waiting[s]! == 0 then
          found := found.set! s (found[t]! + 1)
          queue := queue.push s
  return found

end Verixrl.Checker
