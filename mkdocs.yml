site_name: Tailrace
site_description: Batch dataflow for Python that gives the same rows on DuckDB and on Spark
use_directory_urls: false # so that the built site can be read from disk
exclude_docs: "*.py"
hooks: [docs/hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: { warn_unknown_params: false, warnings: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

validation:
  nav: { omitted_files: warn }
  links: { anchors: warn }

nav:
  - Start: [index.md, tutorial.md]
  - Guides: [guide.md, aggregates.md, sql.md, graphs.md, bad-rows.md, testing.md, cascading.md]
  - Data: [formats.md, avro.md, sequencefile.md, outputs.md, adding-a-scheme.md]
  - Running: [command-line.md, seeing-flows.md, cascades.md, spark.md]
  - Bundled jobs: [jobs/wordcount.md, jobs/bacon.md, jobs/sealife.md, jobs/clickstream.md]
  - Reference: [api.md, functions.md, meaning.md, performance.md, architecture.md]
