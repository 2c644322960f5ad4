# Checks a pull request's manifests, comments with the plan, and fails if it widens permissions unreviewed.
name: plan

# `pull_request_target` runs the default branch's copy of this file, so a pull request cannot edit its own gate.
# Its files are only ever read: never add a step that builds, installs, tests or applies them.
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited, labeled]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    strategy:
      fail-fast: false
      matrix:
        # List every environment that you apply: each has its own vars, and so its own rights.
        environment: [default]
    env:
      PLATFORM_ENV: ${{ matrix.environment }}
      PROJECT: .
      NUMBER: ${{ github.event.pull_request.number }}
      BASE: refs/remotes/origin/${{ github.event.pull_request.base.ref }}
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install agentsd
        env:
          REQUIREMENT: ${{ vars.AGENTSD_REQUIREMENT }}
        run: pip install "${REQUIREMENT:?set the repository variable AGENTSD_REQUIREMENT}"

      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Merge the pull request into its base
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          git -c 'credential.helper=!gh auth git-credential' fetch origin "$HEAD"
          git switch --detach "$BASE"
          git -c user.name=plan -c user.email=plan@example.com merge --no-edit "$HEAD"

      - name: Validate
        run: platform -C "$PROJECT" validate --format github

      # An acceptance is an approving review that holds `--accept DIGEST`, by someone else who can push. One that was
      # edited does not count, since anyone who can push can edit another's review.
      - name: Read the acceptances
        env:
          GH_TOKEN: ${{ github.token }}
          AUTHOR: ${{ github.event.pull_request.user.login }}
          QUERY: |
            query($owner: String!, $name: String!, $number: Int!) {
              repository(owner: $owner, name: $name) {
                pullRequest(number: $number) {
                  reviews(last: 100, states: APPROVED) {
                    nodes { body lastEditedAt authorCanPushToRepository author { __typename login } }
                  }
                }
              }
            }
          FILTER: |
            .data.repository.pullRequest.reviews.nodes[]
            | select(.authorCanPushToRepository and .lastEditedAt == null)
            | select(.author.__typename == "User" and .author.login != $author)
            | .body | scan("--accept ([0-9a-f]{32})")[0]
        run: |
          gh api graphql -f query="$QUERY" -f owner="$GITHUB_REPOSITORY_OWNER" -f name="${GITHUB_REPOSITORY#*/}" \
            -F number="$NUMBER" | jq -r --arg author "$AUTHOR" "$FILTER" > "$RUNNER_TEMP/accepted"

      - name: Plan
        id: plan
        run: |
          accepted=()
          while read -r digest; do accepted+=(--accept "$digest"); done < "$RUNNER_TEMP/accepted"
          printf '## Environment: %s\n\n' "$PLATFORM_ENV" > "$RUNNER_TEMP/plan.md"
          platform -C "$PROJECT" plan --against "$BASE" --format markdown --fail-on widening "${accepted[@]}" \
            >> "$RUNNER_TEMP/plan.md"

      - name: Comment
        if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cat "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
          if ! grep -qx '### No changes' "$RUNNER_TEMP/plan.md"; then
            gh pr comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --body-file "$RUNNER_TEMP/plan.md"
          fi
