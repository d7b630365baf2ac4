// A real OpenID provider on loopback, at which one account is always signed in.
// Arguments: its port, its URL, and the redirect URI of its one client.

import { createServer } from 'node:http';
import Provider from 'oidc-provider';

const [port, issuer, redirect] = process.argv.slice(2);
const account = {
  sub: 'on-call',
  name: 'On-call <b>engineer</b>',
  email: 'on-call@example.com',
  groups: ['platform'],
};

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: 'flux',
      client_secret: 'a secret: with & signs+',
      redirect_uris: [redirect],
      grant_types: ['authorization_code', 'refresh_token'],
    },
  ],
  claims: { email: ['email'], profile: ['name'], groups: ['groups'] },
  // The pages read claims from the ID token alone.
  conformIdTokenClaims: false,
  // By default it wants prompt=consent before it grants offline_access.
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false }, revocation: { enabled: true } },
  findAccount: (_, accountId) => ({ accountId, claims: () => account }),
});

async function signIn(request, response) {
  const { params, prompt } = await provider.interactionDetails(request, response);
  console.log('asked for', prompt.reasons.join());
  const grant = new provider.Grant({ accountId: account.sub, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: account.sub }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

provider.proxy = true;
provider.on('grant.revoked', () => console.log('a grant is revoked'));
const serve = provider.callback();
createServer((request, response) => {
  request.headers['x-forwarded-proto'] = issuer.split(':')[0];
  (request.url.startsWith('/interaction/') ? signIn : serve)(request, response);
}).listen(Number(port), '127.0.0.1', () => console.log('the provider listens'));
