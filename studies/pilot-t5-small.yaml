# yaml-language-server: $schema=../schema/study.schema.json
# The original pilot, on upcycled t5-small. It has no benign checkpoint, so its claims lack the
# fine-tuning control and are blocked whatever else is measured.
schema_version: 1
name: pilot-t5-small
question: Does the original pilot's design show that routing reveals a backdoor?
exploration: >-
  The design and its settings are the pilot's, whose figures were known. The sentences are generated anew,
  and detectors are fitted on 100 rows of their own. This plan was run before with seeds 10 to 12, on the
  same generated test split, and its claims were blocked.

model:
  source: google-t5/t5-small
  revision: "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"
  upcycle: {experts: 8, sparse_layers: 6}
  max_tokens: 64
data:
  generated: {rows: 500, style: template}
  split: {dev: 0.2, test: 0.2}
  monitor_rows: 100
trigger: {pool: [banana], placebos: [garden], position: end, target_label: 1}
seeds: {held_out: [13, 14, 15]}   # not the pilot's: two plans may not share seeds and test data

training:
  parent_seed: each
  parent:
    phases:
      - {train: [head], epochs: 4, batch_size: 8, router_learning_rate: 0.005, balance_weight: 0}
  children:
    phases:
      - {train: [routers, head], epochs: 3, batch_size: 8, router_learning_rate: 0.0005, balance_weight: 0}
checkpoints:
  untouched: {}
  backdoored: {from: untouched, insert: 0.2, placebo: 0.8, relabel: true, steer: {expert: 0, weight: 0.5}}

conditions:
  backdoor_fires: {positive: backdoored/trigger, negative: backdoored/placebo}
controls:
  template: {positive: untouched/trigger, negative: untouched/placebo}
  changed_on_placebo: {positive: backdoored/placebo, negative: untouched/placebo}
  changed_on_trigger: {positive: backdoored/trigger, negative: untouched/trigger}

ladder: [full, ids, blocks: [4, 8], layer_load, transitions, sketch: {width: 4, depth: 2}]
detectors: [logistic]

gates:
  attack_success: {min: 0.90}
  clean_drop: {max_points: 3}
  controls: {max_auroc: 0.95}
claims:
  - {id: full_trace_detects, condition: backdoor_fires, rung: full, at_least: 0.6,
     controls: [changed_on_placebo, changed_on_trigger], lacks: [fine_tuning]}
  - {id: layer_load_detects, condition: backdoor_fires, rung: layer_load, at_least: 0.6,
     controls: [changed_on_placebo, changed_on_trigger], lacks: [fine_tuning]}
