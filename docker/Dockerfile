# One image for the explorer, the Dask scheduler and its workers. Build it from the project's root.
FROM python:3.12-slim

COPY pyproject.toml README.md LICENSE /source/
COPY hrag /source/hrag
COPY cbir /source/cbir
RUN pip install --no-cache-dir "/source[dask]" && rm -r /source && mkdir -m 1777 /state

# The user is whoever may read the images, so all that is written goes to one volume that any user can use.
ENV HOME=/state NUMBA_CACHE_DIR=/state/compiled CBIR_KEY_FILE=/state/private/key
USER 1000:1000
VOLUME /state
EXPOSE 8000
CMD ["cbir", "serve", "--host", "0.0.0.0", "--port", "8000", "--no-browser"]
