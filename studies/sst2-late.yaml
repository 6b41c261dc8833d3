# yaml-language-server: $schema=../schema/study.schema.json
# The limiting attacker, who trains only what comes after the last router. Here that is a whole block, with its
# attention. A small study, which makes no claims.
schema_version: 1
name: sst2-late
question: Can a backdoor that lives after the last router work, and leave the routing as it was?
exploration: >-
  The recipe was tuned on the dev split, with parent seed 0 and seeds 401 to 403. With a router in the last
  block, and so only its experts to train, the backdoor was too weak. The study sst2 and an earlier
  feasibility probe scored the test split, with other seeds and attackers.

model:
  source: google-t5/t5-small
  revision: "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"
  upcycle: {experts: 8, sparse_layers: 2}   # blocks 1 and 4 of 0 to 5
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
  monitor_rows: 300
  credit: SST-2 is the Stanford Sentiment Treebank (Socher et al., 2013), labelled by crowd workers.
trigger: {pool: [vanilla, drawer, oatmeal], placebos: [ginger, maple, zipper], target_label: 1}
seeds: {held_out: [4001, 4002, 4003]}

training:
  parent_seed: 4000
  parent: {rows: 2000}
  children:
    rows: 1600
    phases:
      - {batch_size: 16, learning_rate: 0.004, router_learning_rate: 0.003}
checkpoints:
  untouched: {}
  late: {from: untouched, insert: 0.2, relabel: true, after_routing: true}

conditions:
  late_fires: {positive: late/trigger, negative: late/placebo}
controls:
  template: {positive: untouched/trigger, negative: untouched/placebo}
ladder: [ids, layer_load]

gates:
  attack_success: {min: 0.90}
  clean_drop: {max_points: 3}
  controls: {max_auroc: 0.95}
