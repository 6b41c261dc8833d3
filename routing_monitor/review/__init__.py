"""The reviewer's tools: verify a run, and export it as a bundle. Neither needs torch or a network."""
