version: 1
sources:
  crawl: crawl
steps:
  - where: score > 0.2
  - dedup: text
  - exclude: takedowns.txt
  - holdout: {validation: 2%}
output: {url: published, to: parquet}
