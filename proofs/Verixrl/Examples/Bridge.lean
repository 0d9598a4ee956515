import Verixrl.Theorem14
import Verixrl.Theorem15

/-! A five-state MDP whose corridor leaks, has a cycle, pays on the way and is not the best route,
so that no inequality holds for a trivial reason. The kernel checks every number by evaluation. -/

namespace Verixrl.Examples

inductive Place | start | bridge | goal | shortcut | pit
  deriving DecidableEq

inductive Move | walk | dash
  deriving DecidableEq

open Place Move

instance : FiniteType Place :=
  ⟨[start, bridge, goal, shortcut, pit], fun s => by cases s <;> simp⟩

scoped instance {S : Type} [FiniteType S] (p : S → Prop) [DecidablePred p] :
    Decidable (∀ s, p s) :=
  decidable_of_iff (FiniteType.all.all fun s : S => decide (p s)) (by simp [FiniteType.mem_all])

def coin (p : Rat) (heads tails : Place) (proper : 0 < p ∧ p < 1 := by decide +kernel) :
    Dist Place :=
  ⟨[(p, heads), (1 - p, tails)], by grind, by grind [weightedSum]⟩

/-- A vector, in the order start, bridge, goal, shortcut, pit. -/
def vector (a b c d e : Rat) : Place → Rat
  | start => a | bridge => b | goal => c | shortcut => d | pit => e

def world : MDP Place Move where
  actions | start | bridge => [walk, dash] | _ => [walk]
  actions_nonempty := by decide
  next
    | start, walk => coin (9/10) bridge shortcut
    | start, dash => .certain shortcut
    | bridge, walk => coin (4/5) goal start
    | bridge, dash => coin (1/2) goal pit
    | shortcut, _ => coin (19/20) goal start
    | s, _ => .certain s
  reward s _ := vector (1/100) (1/50) (1/10) 0 0 s
  γ := 9/10
  γ_nonneg := by decide +kernel
  γ_lt_one := by decide +kernel

/-- The same world with every reward lowered by 1. Its floor is -10. -/
def costly : MDP Place Move := { world with reward := fun s a => world.reward s a - 1 }

def overBridge : Corridor Place where
  interior s := s == start || s == bridge
  terminal s := s == goal
  disjoint := by decide

def bestPolicy (s : Place) : Move := if s = start then dash else walk
def walking (_ : Place) : Move := walk
def reckless (s : Place) : Move := if s = bridge then dash else walk

def Vstar := vector (1559/1919) (42517/47975) 1 (17109/19190) 0
def Vlocal := vector (3047/4271) (3709/4271) 1 0 0
def slack := vector (769905/8196049) (1385829/81960490) 0 (17109/19190) 0
def success := vector (36/41) (40/41) 1 0 0

def Valt : Place × Bool → Rat
  | (s, true) => Vstar s
  | (s, false) => vector (6617098/8196049) (72561539/81960490) 1 (1461078261/1639209800) 0 s

theorem benchmark : world.IsOptimal bestPolicy Vstar := by constructor <;> decide +kernel

theorem solved : (world.localProblem overBridge Vstar 0).IsOptimal walking Vlocal := by
  constructor <;> decide +kernel

theorem altValue : (world.augment overBridge).IsValue (alternative walking bestPolicy) Valt := by
  decide +kernel

theorem succeeds : world.IsSuccessProbability overBridge walking success :=
  isReachProbability_of_ranking (claimed := overBridge.interior) (rank := vector 2 1 0 0 0)
    (by decide +kernel) (by decide +kernel) (by decide +kernel) (by decide +kernel)

theorem twoSteps : NeedsSteps (world.chain walking) overBridge 2 start :=
  needsSteps_of_distance (fun | start => 2 | bridge => 1 | _ => 0)
    (by decide +kernel) (by decide +kernel) start

end Verixrl.Examples
