import { deleteIcon, editIcon, shareIcon, undoIcon } from '@jupyterlab/ui-components';
import React, { type FormEvent, useState } from 'react';
import type { Link } from '../link';
import type { Rule, Waiting } from '../protocol';
import { Hint, IconButton, Paged, Section, TextButton, Words } from './parts';

export function Rules({ link }: { link: Link }) {
  const { entries = [], remarks = [] } = link.state.rules ?? {};
  const team = link.state.team ?? { waiting: [], remarks: [] };
  return (
    <Section title="Standing instructions" aside={entries.length || ''}>
      {!entries.length && (
        <Hint>Rules and definitions from your prompts are kept here, word for word.</Hint>
      )}
      <Paged items={entries} row={(rule) => <RuleRow key={rule.number} {...{ link, rule }} />} />
      <Paged
        items={team.waiting}
        row={(each) => <WaitingRow key={each.name + each.version} link={link} waiting={each} />}
      />
      {[...team.remarks, ...remarks].map((remark) => (
        <Hint key={remark}>
          <Words text={remark} />
        </Hint>
      ))}
      <RuleAdder link={link} />
    </Section>
  );
}

function RuleRow({ link, rule }: { link: Link; rule: Rule }) {
  const { number, text, origin, name } = rule;
  const [isEditing, setEditing] = useState(false);
  const act = (label: string, verb: string) => link.act(label, 'definition', { verb, name });
  const share = () =>
    name ? act('Share', 'share') : link.act('Remember', 'remember', { text, private: false });
  if (isEditing) {
    return <DefinitionEditor {...{ link, rule }} onDone={() => setEditing(false)} />;
  }
  return (
    <li className="ctx-Rule">
      <span className="ctx-Rule-text" dir="auto">
        {text}
      </span>
      {name && <code className="ctx-Rule-text">{rule.meaning}</code>}
      {rule.earlier.map((meaning) => (
        <span key={meaning} className="ctx-Rule-text ctx-mod-quiet">{`was ${meaning}`}</span>
      ))}
      <span className="ctx-Rule-origin ctx-mod-quiet">{`Rule ${number} · ${origin}`}</span>
      {!rule.reviewed && <TextButton label="Accept" onClick={() => act('Accept', 'accept')} />}
      {name && (
        <IconButton
          icon={editIcon}
          label="Correct this definition"
          onClick={() => setEditing(true)}
        />
      )}
      {rule.earlier.length > 0 && (
        <IconButton
          icon={undoIcon}
          label={`Go back to ${rule.earlier[0]}`}
          onClick={() => act('Go back', 'back')}
        />
      )}
      {!rule.shared && (
        <IconButton
          icon={shareIcon}
          label="Make it a project memory, for the team"
          onClick={share}
        />
      )}
      <IconButton
        icon={deleteIcon}
        label="Drop this rule"
        onClick={() => link.act('Drop', 'dropRule', { number })}
      />
    </li>
  );
}

function DefinitionEditor(props: { link: Link; rule: Rule; onDone(): void }) {
  const { link, rule, onDone } = props;
  const [text, setText] = useState(rule.text);
  const [code, setCode] = useState(rule.code);

  async function save() {
    if (await link.act('Correct', 'correctDefinition', { name: rule.name, text, code })) {
      onDone();
    }
  }

  return (
    <li className="ctx-Rule">
      <textarea aria-label="Words" value={text} onChange={(event) => setText(event.target.value)} />
      <textarea
        aria-label="Code"
        spellCheck={false}
        rows={code.split('\n').length + 1}
        value={code}
        onChange={(event) => setCode(event.target.value)}
      />
      <TextButton label="Save" onClick={save} />
      <TextButton label="Cancel" onClick={onDone} />
    </li>
  );
}

function WaitingRow({ link, waiting }: { link: Link; waiting: Waiting }) {
  const { name, text, code, version } = waiting;
  const approve = () => link.act('Approve', 'approveDefinition', { name, version });
  return (
    <li className="ctx-Rule">
      <span className="ctx-Rule-text" dir="auto">
        {text}
      </span>
      <code className="ctx-Rule-text">{code}</code>
      <span className="ctx-Rule-origin ctx-mod-quiet">From elsewhere, and not yet in use</span>
      <TextButton label="Approve" onClick={approve} />
    </li>
  );
}

function RuleAdder({ link }: { link: Link }) {
  const [text, setText] = useState('');

  async function add(event: FormEvent) {
    event.preventDefault();
    if (await link.act('Add', 'addRule', { text })) {
      setText((now) => (now === text ? '' : now));
    }
  }

  return (
    <form className="ctx-RuleAdder" onSubmit={add}>
      <input
        className="jp-mod-styled"
        placeholder="A rule for this notebook"
        aria-label="A rule for this notebook"
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <button
        type="submit"
        className="jp-mod-styled jp-mod-accept ctx-MainButton"
        disabled={!text.trim()}
      >
        Add
      </button>
    </form>
  );
}
