#!/bin/sh
# The zero-shot and the transfer experiment of docs/forecasts.md.
#
# Usage: experiments.sh PHYSIONET OUTPUT [SPLIT]
# PHYSIONET holds training_setA and training_setB. WARDCAST names the binary.
set -eu
data=$1 out=$2 split=${3:-test}
tasks=$(dirname "$0")
wardcast=${WARDCAST:-wardcast}

"$wardcast" train "$data/training_setA" --task "$tasks/creatinine.toml" --output "$out/set-a"
"$wardcast" finetune "$data/training_setB" --task "$tasks/creatinine-500.toml" \
    --from "$out/set-a" --output "$out/adapted"
# From scratch, the 500 stays get the full learning rate.
sed 's/learning_rate = [0-9.]*/learning_rate = 0.004/' "$tasks/creatinine-500.toml" >"$out/alone.toml"
"$wardcast" train "$data/training_setB" --task "$out/alone.toml" --output "$out/alone"
"$wardcast" evaluate "$data/training_setB" --model "$out/adapted" --split "$split" --quick \
    --compare "$out/set-a" --compare "$out/alone"

"$wardcast" train "$data" --task "$tasks/zero-shot.toml" --output "$out/zero-shot"
"$wardcast" evaluate "$data" --model "$out/zero-shot" --split "$split" --samples 1
