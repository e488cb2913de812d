site_name: hfo_marl
site_description: Multi-agent reinforcement learning for RoboCup Half Field Offense
strict: true
use_directory_urls: false # so that the site also opens from a folder
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site
  navigation_depth: 2
extra_css: [site.css]
markdown_extensions:
  - codehilite:
      noclasses: true
      guess_lang: false
  - toc:
      permalink: true
nav:
  - Start: index.md
  - Tutorials:
      - tutorial.md
      - tutorial_real_team.md
  - Concepts:
      - game.md
      - runs.md
      - algorithms.md
      - simulator.md
  - How to:
      - training.md
      - evaluating.md
      - analysis.md
      - real_teams.md
      - self_play.md
      - demonstrations.md
      - extending.md
      - own_algorithm.md
      - environments.md
      - other_games.md
      - servers.md
      - scaling.md
  - Results:
      - benchmark.md
      - results.md
  - Reference:
      - reference/commands.md
      - reference/options.md
      - reference/defaults.md
      - reference/observations.md
      - reference/methods.md
      - reference/backends.md
      - reference/files.md
      - reference/api.md
  - For developers:
      - architecture.md
