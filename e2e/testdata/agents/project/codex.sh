# Codex CLI with a shell tool: codex.sh NODE. A provider of its own keeps it on HTTP, off WebSockets.
set -eu
answer=$("$1" node_modules/@openai/codex/bin/codex.js exec --skip-git-repo-check --model m \
  -c model_provider=shop \
  -c 'model_providers.shop={name="shop", base_url="https://openai.models.test/v1", env_key="OPENAI_API_KEY"}' \
  -c "developer_instructions=$(cat prompt.txt)" \
  "Where are the orders kept?" </dev/null)
# All runs print alike, if the answer names this run's folder.
echo "$answer" | sed "s|$PWD|<project>|g"
