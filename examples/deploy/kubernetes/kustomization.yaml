# kubectl create secret generic mcp-grpc \
#   --from-literal=api-key=$(openssl rand -hex 32) --from-literal=cluster-key=$(openssl rand -hex 32)
# kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - scaling.yaml
  - valkey.yaml

# The name gets a hash of the content, so a changed config rolls the pods.
configMapGenerator:
  - name: mcp-grpc
    files: [config.yaml]

images:
  - name: mcp-grpc
    newName: mcp-grpc # where you pushed it
    newTag: runtimes
