# This file has never been built. docs/operators/deployment.md says what was tested.
FROM python:3.11-slim

# The font lets reports in Chinese become PDF files.
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home desk \
    && install -d -o desk /data

COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt "/source[postgres,mcp]" \
    && rm -rf /source

USER desk
# Mount the folder with hitl.toml, and any files that it names, here.
WORKDIR /settings
ENV HITL_DATA_DIR=/data HITL_LOG_FORMAT=json
VOLUME /data
EXPOSE 8501
ENTRYPOINT ["hitl"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8501"]
