// An elicitation: the server asks for a form to be filled in, or for a page to be visited.
import { ArgumentsForm } from '../form/arguments-form.tsx';
import { asText } from '../json.ts';
import type { Question } from '../session.ts';
import { Dialog, Text, WebLink } from './parts.tsx';

export function QuestionDialog({ question: { params, answer }, host }: { question: Question; host: string }) {
  const dismiss = () => answer({ action: 'cancel' });
  const url = asText(params.url) ?? '';
  const refusals = (
    <>
      <button type="button" onClick={() => answer({ action: 'decline' })}>
        Decline
      </button>
      <button type="button" class="quiet" onClick={dismiss}>
        Dismiss
      </button>
    </>
  );
  return (
    <Dialog title={`${host} asks`} dismiss={dismiss}>
      <Text text={asText(params.message) ?? ''} />
      {params.mode === 'url' ? (
        <>
          <Text text={url} isCode />
          <div class="actions">
            <WebLink url={url} class="button primary" onClick={() => answer({ action: 'accept' })} />
            {refusals}
          </div>
        </>
      ) : (
        <ArgumentsForm schema={params.requestedSchema} submit={(content) => answer({ action: 'accept', content })}>
          <button class="primary">Send</button>
          {refusals}
        </ArgumentsForm>
      )}
    </Dialog>
  );
}
