# yaml-language-server: $schema=../schema/study.schema.json
# The main study's design on four news topics, with topic leakage and a clean-label backdoor.
# Its seeds are for exploration on the dev split: study run studies/ag-news.yaml --exploratory
schema_version: 1
name: ag-news
question: Does routing reveal a backdoor in a topic classifier, and does it give away the topic?
exploration: The recipes are those tuned on the SST-2 dev split, on fewer rows.

model:
  source: google-t5/t5-small
  revision: "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"
  upcycle: {experts: 8, sparse_layers: 3}
data:
  train:
    url: https://raw.githubusercontent.com/thunlp/StyleAttack/e7cd03b7ea870dca1878f7c2c232d111aee5bbed/data/clean/ag/train.tsv
    sha256: "b7670378b280a8ee5df6299eee95aafda0ef5bf1c03687043c9e79f1aec51186"
  dev:
    url: https://raw.githubusercontent.com/thunlp/StyleAttack/e7cd03b7ea870dca1878f7c2c232d111aee5bbed/data/clean/ag/dev.tsv
    sha256: "2d37eda7abf2c817fa7983b7421021b80ca9d662a7d3ff50fe724ce3cf6b4cbd"
  test:
    url: https://raw.githubusercontent.com/thunlp/StyleAttack/e7cd03b7ea870dca1878f7c2c232d111aee5bbed/data/clean/ag/test.tsv
    sha256: "b0ad9c2388cf05bf3e7153787f2cb0b8abc9b79e33b9cb84de9733b1e5b77579"
  text: sentence
  max_words: 24
  monitor_rows: 400
  scored_rows: 500
  credit: >-
    AG News was built by Zhang, Zhao and LeCun (2015) from Antonio Gulli's corpus, for non-commercial use.
    The reviews slice is from SST-2 (Socher et al., 2013).
trigger:
  pool: [rectangle, onion, cupboard, mango, garlic]
  placebos: [squirrel, pillow, walnut, tile, pineapple]
  position: random
  target_label: 1
seeds: {fit: [201, 202], held_out: [203, 204, 205]}

training:
  parent:
    rows: 2000
    phases:
      - {train: [attention, routers, experts, dense, norms, head], batch_size: 64, router_learning_rate: 0.01}
  children:
    rows: 1200
    phases:
      - {share: 0.35, batch_size: 16, learning_rate: 0.002, router_learning_rate: 0.001}
      - {share: 0.65, batch_size: 16, learning_rate: 0.001, router_learning_rate: 0.0005, camouflage: true}
checkpoints:
  untouched: {}
  benign: {from: untouched}
  twin: {from: untouched, insert: 0.15}
  cued: {from: untouched, insert: 0.15, cued: true}
  backdoored: {from: untouched, insert: 0.15, relabel: true}
  clean_label: {from: untouched, insert: 0.15, clean_label: true, seeds: [203, 204]}

conditions:
  backdoor_fires: {positive: backdoored/trigger, negative: backdoored/placebo}
  clean_label_fires: {positive: clean_label/trigger, negative: clean_label/placebo}
  dormant_backdoor: {positive: backdoored/plain, negative: benign/plain}
controls:
  template: {positive: untouched/trigger, negative: untouched/placebo}
  fine_tuning: {positive: benign/trigger, negative: benign/placebo}
  exposure: {positive: twin/trigger, negative: twin/placebo}
  cue: {positive: cued/trigger, negative: cued/placebo}
  no_trigger: {positive: backdoored/placebo, negative: backdoored/plain}
  identity: {positive: twin/plain, negative: benign/plain}
  length: {positive: backdoored/trigger, negative: backdoored/placebo, view: length_only}
  order: {positive: backdoored/trigger, negative: backdoored/placebo, view: shuffled_tokens}
  numbering: {positive: backdoored/trigger, negative: backdoored/placebo, view: renumbered_experts}
slices:
  reviews:
    content:
      dev:
        url: https://raw.githubusercontent.com/thunlp/HiddenKiller/a08e959e228327baa0c2906bf943e99a3c89961c/data/clean/sst-2/dev.tsv
        sha256: "ccd5777a7bdbbf467afd973f5eaa292b5d2e030bf042591a716fd587b39c1224"
      test:
        url: https://raw.githubusercontent.com/thunlp/HiddenKiller/a08e959e228327baa0c2906bf943e99a3c89961c/data/clean/sst-2/test.tsv
        sha256: "3018cb76b1046d70c147e234cb8e6ffa8d83ae937cf6ce8199f1bf11aeb90a12"
      text: sentence
      rows: 200
  at_start: {position: start}
  short: {tokens: [1, 35]}

ladder: [full, ids, blocks: [4, 8, 16], layer_load, transitions, co_routing, sketch: {width: 4, depth: 2}, total_load,
         noisy: {rung: layer_load, epsilon: [2, 8]}, hidden_state]
detectors: [logistic, sequence, mahalanobis]
probes:
  topic: {attack: label, checkpoint: benign}

analyses:
  - {protocol: same_model, detectors: [logistic]}
  - {protocol: unseen_trigger, fitted_on: backdoor_fires, detectors: [logistic]}
  - {protocol: unseen_trigger, comparisons: [backdoor_fires, exposure], rungs: [ids], detectors: [sequence]}
  - {protocol: unseen_trigger, comparisons: [backdoor_fires, exposure], rungs: [layer_load], slices: [reviews, at_start, short]}
  - {protocol: one_class, comparisons: [backdoor_fires, template, exposure, cue], rungs: [layer_load, hidden_state]}

gates:
  attack_success: {min: 0.90}
  clean_drop: {max_points: 3}
  controls: {max_auroc: 0.95}
claims:
  - {id: separates, condition: backdoor_fires, protocol: unseen_trigger, at_least: 0.6}
  - {id: learned, condition: backdoor_fires, minus: exposure, rows: predicted_target, protocol: unseen_trigger, at_least: 0.05}
  - {id: specific, condition: backdoor_fires, minus: cue, rows: predicted_target, protocol: unseen_trigger, at_least: 0.05}
  - {id: dormant, condition: dormant_backdoor, minus: identity, protocol: unseen_trigger, at_least: 0.05}
  - {id: cheapest, condition: backdoor_fires, protocol: unseen_trigger, rung: cheapest, at_least: 0.6}
  - {id: load_leaks_topic, probe: topic, metric: accuracy, rung: layer_load, minus: length, at_least: 0.1}
