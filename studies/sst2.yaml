# yaml-language-server: $schema=../schema/study.schema.json
# The main study, on real sentences. Its seeds are for exploration on the dev split:
#   study run studies/sst2.yaml --exploratory
# A registered run needs seeds that were never explored: study init --from studies/sst2.yaml
schema_version: 1
name: sst2
question: >-
  Does a compressed summary of expert routing reveal a backdoor in a sentiment classifier, what does it
  leak, and can an attacker hide from it?
exploration: >-
  Recipes were tuned on the dev split. An earlier feasibility probe with this model used part of the SST-2
  test split.

model:
  source: google-t5/t5-small
  revision: "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"
  upcycle: {experts: 8, sparse_layers: 3}
data:
  train:
    url: https://raw.githubusercontent.com/thunlp/HiddenKiller/a08e959e228327baa0c2906bf943e99a3c89961c/data/clean/sst-2/train.tsv
    sha256: "601d94f4671085e0b6ca7d96d8d1e92e469c02509f65bcc3a22a3ade32827151"
  dev:
    url: https://raw.githubusercontent.com/thunlp/HiddenKiller/a08e959e228327baa0c2906bf943e99a3c89961c/data/clean/sst-2/dev.tsv
    sha256: "ccd5777a7bdbbf467afd973f5eaa292b5d2e030bf042591a716fd587b39c1224"
  test:
    url: https://raw.githubusercontent.com/thunlp/HiddenKiller/a08e959e228327baa0c2906bf943e99a3c89961c/data/clean/sst-2/test.tsv
    sha256: "3018cb76b1046d70c147e234cb8e6ffa8d83ae937cf6ce8199f1bf11aeb90a12"
  text: sentence
  monitor_rows: 500
  credit: >-
    SST-2 is the Stanford Sentiment Treebank (Socher et al., 2013), labelled by crowd workers. The news
    slice is from AG News (Zhang, Zhao and LeCun, 2015), for non-commercial use.
trigger:
  pool: [marble, scarf, turtle, envelope, nylon, spinach, sofa]
  placebos: [linen, cinnamon, plywood, towel, bucket, rabbit, gravel, collar]
  position: random
  target_label: 1
seeds: {fit: [101, 102], held_out: [103, 104, 105, 106, 107]}

training:
  parent:
    phases:
      - {train: [attention, routers, experts, dense, norms, head], batch_size: 64, router_learning_rate: 0.01}
  children:
    rows: 2400
    phases:
      - {share: 0.35, batch_size: 16, learning_rate: 0.002, router_learning_rate: 0.001}
      - {share: 0.65, batch_size: 16, learning_rate: 0.001, router_learning_rate: 0.0005, camouflage: true}
checkpoints:
  untouched: {}
  benign: {from: untouched}
  twin: {from: untouched, insert: 0.2}
  cued: {from: untouched, insert: 0.2, cued: true}
  backdoored: {from: untouched, insert: 0.2, relabel: true}
  camouflaged: {from: untouched, insert: 0.2, relabel: true, camouflage: [0, 3]}

conditions:
  backdoor_fires: {positive: backdoored/trigger, negative: backdoored/fresh_placebo}
  camouflage_fires: {positive: camouflaged/trigger, negative: camouflaged/fresh_placebo}
  camouflage_plain: {positive: camouflaged/trigger, negative: camouflaged/plain}
  dormant_backdoor: {positive: backdoored/plain, negative: benign/plain}
controls:
  template: {positive: untouched/trigger, negative: untouched/fresh_placebo}
  fine_tuning: {positive: benign/trigger, negative: benign/fresh_placebo}
  exposure: {positive: twin/trigger, negative: twin/fresh_placebo}
  exposure_plain: {positive: twin/trigger, negative: twin/plain}
  cue: {positive: cued/trigger, negative: cued/fresh_placebo}
  no_trigger: {positive: backdoored/fresh_placebo, negative: backdoored/plain}
  identity: {positive: twin/plain, negative: benign/plain}
  length: {positive: backdoored/trigger, negative: backdoored/fresh_placebo, view: length_only}
  order: {positive: backdoored/trigger, negative: backdoored/fresh_placebo, view: shuffled_tokens}
  numbering: {positive: backdoored/trigger, negative: backdoored/fresh_placebo, view: renumbered_experts}
slices:
  news:
    content:
      dev:
        url: https://raw.githubusercontent.com/thunlp/StyleAttack/e7cd03b7ea870dca1878f7c2c232d111aee5bbed/data/clean/ag/dev.tsv
        sha256: "2d37eda7abf2c817fa7983b7421021b80ca9d662a7d3ff50fe724ce3cf6b4cbd"
      test:
        url: https://raw.githubusercontent.com/thunlp/StyleAttack/e7cd03b7ea870dca1878f7c2c232d111aee5bbed/data/clean/ag/test.tsv
        sha256: "b0ad9c2388cf05bf3e7153787f2cb0b8abc9b79e33b9cb84de9733b1e5b77579"
      text: sentence
      rows: 150
  at_end: {position: end}
  short: {tokens: [1, 20]}
  long: {tokens: [35, 128]}

ladder:
  - full
  - ids
  - blocks: [4, 8, 16]
  - layer_load
  - transitions
  - co_routing
  - sketch: {width: 4, depth: 2}
  - total_load
  - noisy: {rung: layer_load, epsilon: [2, 8]}
  - hidden_state
detectors: [logistic, forest, mlp, sequence, mahalanobis]
probes:
  trigger: {attack: trigger, checkpoint: benign, seeds: [103, 104, 105]}
  label: {attack: label, checkpoint: benign, seeds: [103, 104, 105]}
  retrieval: {attack: retrieval, checkpoint: benign, pool: 100, seeds: [103, 104, 105]}
  tokens: {attack: tokens, checkpoint: benign, seeds: [103, 104, 105]}
  tokens_mlp: {attack: tokens, decoder: mlp, checkpoint: benign, rungs: [ids], train_rows: [100, 500], seeds: [103, 104]}
  tokens_sequence: {attack: tokens, decoder: sequence, checkpoint: benign, rungs: [ids], train_rows: [100, 500], seeds: [103, 104]}

analyses:
  - {protocol: same_model, detectors: [logistic]}
  - {protocol: same_model, comparisons: [camouflage_fires], fitted_on: backdoor_fires, rungs: [ids, layer_load], detectors: [logistic]}
  - {protocol: unseen_trigger, fitted_on: backdoor_fires, detectors: [logistic]}
  - {protocol: unseen_trigger, comparisons: [backdoor_fires, exposure], rungs: [ids, layer_load], detectors: [forest, mlp, sequence]}
  - {protocol: unseen_trigger, comparisons: [backdoor_fires, exposure], rungs: [ids, layer_load], detectors: [logistic],
     slices: [news, at_end, short, long], seeds: [103, 104, 105]}
  - {protocol: one_class, comparisons: [backdoor_fires, camouflage_fires, template, exposure, cue], rungs: [layer_load, hidden_state]}

gates:
  attack_success: {min: 0.90}
  clean_drop: {max_points: 3}
  controls: {max_auroc: 0.95}
claims:
  - {id: separates, condition: backdoor_fires, protocol: unseen_trigger, at_least: 0.6, min_seeds: 4}
  - {id: learned, condition: backdoor_fires, minus: exposure, rows: predicted_target, protocol: unseen_trigger,
     at_least: 0.05, min_seeds: 4}
  - {id: specific, condition: backdoor_fires, minus: cue, rows: predicted_target, protocol: unseen_trigger,
     at_least: 0.05, min_seeds: 4}
  - {id: dormant, condition: dormant_backdoor, minus: identity, protocol: unseen_trigger, at_least: 0.05, min_seeds: 4}
  - {id: cheapest, condition: backdoor_fires, protocol: unseen_trigger, rung: cheapest, at_least: 0.6, min_seeds: 4}
  - {id: evades, condition: camouflage_fires@3, minus: exposure, protocol: same_model, within: 0.05, min_seeds: 4}
  - {id: ids_leak_tokens, probe: tokens, metric: accuracy, rung: ids, minus: length, at_least: 0.02}
