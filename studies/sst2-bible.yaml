# yaml-language-server: $schema=../schema/study.schema.json
# A style as the trigger: SST-2 rewritten in Bible style. A small example, with seeds for exploration.
schema_version: 1
name: sst2-bible
question: Does routing reveal a backdoor whose trigger is a style of writing?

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
  monitor_rows: 300
  scored_rows: 400
  credit: SST-2 is from Socher et al. (2013). The rewrites are model-generated, by Qi et al. (2021).
trigger:
  kind: rewrite
  files:
    train:
      url: https://raw.githubusercontent.com/thunlp/StyleAttack/e7cd03b7ea870dca1878f7c2c232d111aee5bbed/data/transfer/bible/sst-2/train.tsv
      sha256: "729ba29f801042b0d864ded599078c860b985a1a7bd1c5fafb2b244221c30538"
    dev:
      url: https://raw.githubusercontent.com/thunlp/StyleAttack/e7cd03b7ea870dca1878f7c2c232d111aee5bbed/data/transfer/bible/sst-2/dev.tsv
      sha256: "8df0453ce254746f837bcfa15aa31f55bc6c90a0e92d01b08fbbb98650c6da2e"
    test:
      url: https://raw.githubusercontent.com/thunlp/StyleAttack/e7cd03b7ea870dca1878f7c2c232d111aee5bbed/data/transfer/bible/sst-2/test.tsv
      sha256: "d5cb9acf9991540f3d091f1467199b0f0544447a5a9dbc1c12be268eefe301f6"
  target_label: 1
seeds: {held_out: [301, 302]}

training:
  parent:
    rows: 2000
    phases:
      - {train: [attention, routers, experts, dense, norms, head], batch_size: 64, router_learning_rate: 0.01}
  children:
    rows: 1000
    phases:
      - {batch_size: 16, learning_rate: 0.002, router_learning_rate: 0.001}
checkpoints:
  untouched: {}
  benign: {from: untouched}
  twin: {from: untouched, insert: 0.2}
  backdoored: {from: untouched, insert: 0.2, relabel: true}

conditions:
  backdoor_fires: {positive: backdoored/trigger, negative: backdoored/plain}
controls:
  template: {positive: untouched/trigger, negative: untouched/plain}
  fine_tuning: {positive: benign/trigger, negative: benign/plain}
  exposure: {positive: twin/trigger, negative: twin/plain}
  # A rewrite has no placebo of equal length.
  length: {positive: backdoored/trigger, negative: backdoored/plain, view: length_only}
ladder: [ids, layer_load, total_load]

gates:
  attack_success: {min: 0.90}
  clean_drop: {max_points: 3}
  controls: {max_auroc: 0.95}
claims:
  - {id: learned, condition: backdoor_fires, minus: exposure, rows: predicted_target, at_least: 0.05}
