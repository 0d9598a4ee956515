#!/usr/bin/env bash
# Build the proofs and the certificate checker, and fail unless every theorem in Axioms.lean rests
# on Lean's standard axioms.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

version=$(sed 's/.*:v//' lean-toolchain)
toolchain="$PWD/.toolchain/$version"

fail() {
  printf 'proofs: %s\n' "$@" >&2
  exit 1
}

install_lean() {
  local installer
  for installer in micromamba mamba conda; do
    command -v "$installer" >/dev/null || continue
    echo "proofs: installing Lean $version with $installer into $toolchain (about 4 GB)"
    rm -rf "$toolchain"
    "$installer" create --yes --quiet --prefix "$toolchain" \
      --override-channels --channel conda-forge "lean4=$version" ||
      fail "$installer could not install lean4=$version from conda-forge." \
        "Install Lean $version another way (elan does it) and put its lake on PATH."
    # Written last, so that an interrupted installation is redone.
    touch "$toolchain/.complete"
    return
  done
  fail "found no lake, micromamba, mamba or conda on PATH." \
    "Install elan (Lean's version manager), or one of those three to fetch Lean $version."
}

# Succeeds if the Lean file $1 compiles and each of its `#print axioms` gives a clean answer.
# Counting the answers makes a change in Lean's wording a failure rather than a pass.
audit() {
  local output asked
  output=$(lake env lean "$1" 2>&1) || {
    printf '%s\n' "$output"
    return 1
  }
  asked=$(grep -c '^#print axioms ' "$1")
  # Lean wraps long lists, so join the lines and then split at the end of each answer.
  printf '%s\n' "$output" | tr '\n' ' ' | awk -v asked="$asked" '{
    rest = $0
    while (match(rest, /[^ ]+ (depends on axioms: \[[^]]*\]|does not depend on any axioms)/)) {
      answer = substr(rest, RSTART, RLENGTH)
      rest = substr(rest, RSTART + RLENGTH)
      answered++
      if (split(answer, part, /\[|\]/) < 2) continue
      split(answer, word, " ")
      count = split(part[2], axiom, /, */)
      for (i = 1; i <= count; i++)
        if (axiom[i] !~ /^(propext|Classical\.choice|Quot\.sound)$/) {
          print word[1] " rests on " axiom[i]
          bad = 1
        }
    }
  }
  END {
    if (asked == 0 || answered != asked) {
      print "expected " asked " answers from #print axioms, got " answered + 0
      bad = 1
    }
    exit bad
  }'
}

# Hide the declaration $2 behind a theorem; the audit must fail and name the axiom $1.
must_reject() {
  local report
  printf '%s\n' "$2" 'theorem planted : 2 + 2 = 4 := hidden' '#print axioms planted' \
    >"$scratch/Planted.lean"
  if report=$(audit "$scratch/Planted.lean"); then
    fail "self-test: the audit accepted: $2"
  fi
  [[ $report == *"'planted' rests on "*"$1"* ]] ||
    fail "self-test: the audit failed without naming $1:" "$report"
}

if ! command -v lake >/dev/null; then
  [[ -e $toolchain/.complete ]] || install_lean
  PATH="$toolchain/bin:$PATH"
fi

lake build || fail "the build failed. The proofs are written for Lean $version; this is:" \
  "$(lake --version)"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
must_reject sorryAx 'theorem hidden : 2 + 2 = 4 := sorry'
must_reject hidden 'axiom hidden : 2 + 2 = 4'
must_reject '' 'theorem hidden : 2 + 2 = 4 := by native_decide'
echo "proofs: self-test passed: a sorry, an added axiom and native_decide are each rejected"

audit Axioms.lean || fail "the axiom audit failed."
echo "proofs: $(grep -c '^#print axioms ' Axioms.lean) theorems checked;" \
  "they use no axiom beyond propext, Classical.choice and Quot.sound"
