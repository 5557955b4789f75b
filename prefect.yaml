# `prefect deploy --all` deploys these to the work pool `oldfilm`, which a worker creates:
#   prefect worker start --pool oldfilm --type process --install-policy never \
#       --base-job-template oldfilm/server/work-pool.json
# `oldfilm serve` does both, and starts a server too.
name: oldfilm
pull: []  # Workers run the oldfilm that they have installed.

definitions:
  pool: &pool
    name: oldfilm
    job_variables: {}  # The pool takes none: a run has the environment of its worker.

deployments:
  - name: reel
    entrypoint: oldfilm.flows.reel:reel_flow
    work_pool: *pool

  - name: nightly
    entrypoint: oldfilm.flows.nightly:nightly_flow
    work_pool: *pool
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    # Give your folders here, as in {inbox: /scans, archive: /archive}, then make it active.
    parameters: {}
    schedules:
      - {slug: every-night, cron: "0 22 * * *", timezone: UTC, active: false}

  - name: rerun
    entrypoint: oldfilm.flows.rerun:rerun_flow
    work_pool: *pool

  - name: approve
    entrypoint: oldfilm.flows.rerun:approve_flow
    work_pool: *pool

  - name: codebook
    entrypoint: oldfilm.flows.codebook:codebook_flow
    work_pool: *pool
