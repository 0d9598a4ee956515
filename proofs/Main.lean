import Lean.Data.Json.Printer
import Reading

/-! `verixrl-check FILE...` prints one line of JSON for each certificate, and exits with 1 unless it
accepts them all. -/

open Lean (Json)
open Verixrl.Checker

/-- The names of the claims that are left unchecked. Only `check` can accept. -/
def verdict (text : String) : Except String (List String) := do
  let (⟨_, c⟩, unchecked) ← Reading.certificate (← Json.parse text)
  if check c then return unchecked
  let facts := c.facts
  throw <| match c.claims.find? (!·.follows facts) with
    | some claim => s!"the claim '{claim.name}' does not follow from a witness"
    | none => "a witness fails its test"

def main (paths : List String) : IO UInt32 := do
  if paths.isEmpty then
    IO.eprintln "usage: verixrl-check CERTIFICATE..."
    return 2
  let mut status : UInt32 := 0
  for path in paths do
    let found := verdict (← IO.FS.readFile path)
    IO.println <| Json.compress <| Json.mkObj <| match found with
      | .ok unchecked => [("rejection", .null), ("unchecked", .arr ⟨unchecked.map .str⟩)]
      | .error reason => [("rejection", .str reason), ("unchecked", .arr #[])]
    unless found.isOk do status := 1
  return status
