# yaml-language-server: $schema=../schema/study.schema.json
# The whole study that speed.py times: SST-2, cut down until the plain baseline can finish it.
name: benchmark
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
  monitor_rows: 200
  scored_rows: 200
trigger: {pool: [faucet, tractor, basil], placebos: [vinegar, coconut, tomato]}
seeds: {fit: [1], held_out: [2, 3]}
training:
  parent:
    rows: 640
    phases: [{train: [attention, routers, experts, dense, norms, head], router_learning_rate: 0.01}]
  children:
    rows: 480
    phases: [{batch_size: 16, learning_rate: 0.002, router_learning_rate: 0.001}]
checkpoints:
  untouched: {}
  benign: {from: untouched}
  twin: {from: untouched, insert: 0.2}
  backdoored: {from: untouched, insert: 0.2, relabel: true}
conditions:
  backdoored: {positive: backdoored/trigger, negative: backdoored/placebo}
controls:
  untouched: {positive: untouched/trigger, negative: untouched/placebo}
  benign: {positive: benign/trigger, negative: benign/placebo}
  twin: {positive: twin/trigger, negative: twin/placebo}
ladder: [full, ids, blocks: [4, 8, 16], layer_load, transitions, co_routing, sketch: {width: 4, depth: 2}, total_load]
analyses:
  - {protocol: same_model}
  - {protocol: unseen_trigger}
  - {protocol: same_model, rungs: [layer_load], intervals: true}
  - {protocol: unseen_trigger, rungs: [layer_load], intervals: true}
