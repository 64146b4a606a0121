# Targets: extender (the default), agent and train.
# Libraries and source are separate layers, so a change to the source rebuilds and ships in seconds.

# Any glibc image with Python 3.11 or later and its venv module.
ARG BASE=docker.io/library/python:3.12-slim

FROM ${BASE} AS tools
RUN python3 -m venv /opt/tools \
 && /opt/tools/bin/pip install --no-cache-dir "pip>=24" "hatchling>=1.27" \
 && python3 -m venv --without-pip /opt/ldls
# From here on pip installs into /opt/ldls, which the final images copy. SOURCE_DATE_EPOCH makes Python check
# byte code by hash: file times may not survive the copy, and a read-only root cannot be compiled again.
ENV PATH=/opt/tools/bin:$PATH PIP_PYTHON=/opt/ldls/bin/python PIP_NO_CACHE_DIR=1 SOURCE_DATE_EPOCH=1580601600

# Later stages copy one list each, so they stay cached when the rest of pyproject.toml changes.
FROM tools AS lists
COPY pyproject.toml deploy/image_requirements.py /lists/
RUN cd /lists && python3 image_requirements.py

FROM tools AS agent-libraries
COPY --from=lists /lists/agent.txt /
RUN pip install -r /agent.txt

FROM tools AS extender-libraries
COPY --from=lists /lists/extender.txt /
RUN pip install -r /extender.txt

FROM tools AS train-libraries
# PyPI's torch brings several GB of CUDA libraries that training does not use.
ARG PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
COPY --from=lists /lists/train.txt /
RUN pip install -r /train.txt

FROM tools AS source
COPY . /source
RUN cd /source && hatchling build -t wheel && pip install --no-deps dist/*.whl

FROM ${BASE} AS runtime
# ONNX Runtime otherwise reports its use to Microsoft.
ENV PATH=/opt/ldls/bin:$PATH PYTHONUNBUFFERED=1 ORT_DISABLE_TELEMETRY=1
ENTRYPOINT ["ldls"]

# Runs as root: the container runtime's socket admits no other user.
FROM runtime AS agent
COPY --from=agent-libraries /opt/ldls /opt/ldls
COPY --from=source /opt/ldls /opt/ldls
CMD ["agent"]

FROM runtime AS train
COPY --from=train-libraries /opt/ldls /opt/ldls
COPY --from=source /opt/ldls /opt/ldls
WORKDIR /out
CMD ["train", "--out", "/out/policy.onnx"]

FROM runtime AS extender
COPY --from=extender-libraries /opt/ldls /opt/ldls
COPY --from=source /opt/ldls /opt/ldls
USER 65532:65532
CMD ["extender"]
