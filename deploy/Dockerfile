# Build in the root of the repository: docker build -f deploy/Dockerfile -t backtalk .
# See docs/deploying.md.
FROM python:3.11-slim-bookworm

ARG EXTRAS=postgres,openai,deepl
# For a GPU, give an empty value, which takes the default build of torch.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu

WORKDIR /opt/backtalk
COPY constraints.txt ./
RUN pip install --no-cache-dir --no-deps --constraint constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]" \
    && useradd --uid 1000 --create-home --home-dir /data backtalk

# The projects and the downloaded models are in /data. Pass secrets with --env-file: BACKTALK_DATABASE_URL, HF_TOKEN,
# OPENAI_API_KEY, DEEPL_AUTH_KEY and LIBRETRANSLATE_API_KEY.
USER backtalk
VOLUME /data
WORKDIR /data

EXPOSE 8000
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["backtalk"]
CMD ["serve", "-C", "shop", "--host", "0.0.0.0"]
